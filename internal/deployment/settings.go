// Package deployment holds the names on which the stack and the functions must agree.
package deployment

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// The environment variables that the stack sets on the functions.
const (
	// EnvName tells the metrics of several deployments apart. It is the name of the stack.
	EnvName = "JOINWATCH_DEPLOYMENT"
	// EnvAccount is the ID of the account, which Lambda does not tell a function until it is invoked.
	EnvAccount = "JOINWATCH_ACCOUNT"
	EnvTable   = "JOINWATCH_TABLE"
	EnvBucket  = "JOINWATCH_BUCKET"
	// EnvCheckQueue is the URL of the queue of the check function that runs outside any VPC.
	EnvCheckQueue = "JOINWATCH_CHECK_QUEUE"
	// EnvVPCCheckQueues is a JSON object from VPC ID to the URL of that VPC's check queue. It is optional.
	EnvVPCCheckQueues = "JOINWATCH_VPC_CHECK_QUEUES"
	EnvNotifyQueue    = "JOINWATCH_NOTIFY_QUEUE"
	EnvTopic          = "JOINWATCH_TOPIC"
	// EnvDocument names the SSM document. Without it no command is sent to any node.
	EnvDocument = "JOINWATCH_SSM_DOCUMENT"
	// EnvCheckRole is the ARN of the check function's role, for the steps that grant it access to a cluster.
	EnvCheckRole = "JOINWATCH_CHECK_ROLE"
)

// The attributes of the table that the stack declares. Both keys are strings.
const (
	PartitionKey    = "pk"
	SortKey         = "sk"
	ExpiryAttribute = "expiresAt"
)

// BundlePrefix begins the key of every object in the bucket.
const BundlePrefix = "bundles/"

// PassBudget is how long check may spend on one cluster. The function's timeout must be longer.
const PassBudget = 45 * time.Second

// The CloudWatch namespace of the metrics, and their only dimension, whose value is that of EnvName.
const (
	MetricNamespace = "joinwatch"
	MetricDimension = "Deployment"
)

// Metric is the name of a CloudWatch metric. Each is billed for the hours in which it has a value.
type Metric string

// The metrics.
const (
	// CompletedPasses counts passes. A tick that finds no cluster to check counts as one.
	CompletedPasses Metric = "CompletedPasses"
	// OldestOverdueWatch is how long, in seconds, a watch or a cluster has waited past its time for a verdict.
	OldestOverdueWatch Metric = "OldestOverdueWatch"
	// OldestUndelivered is the age, in seconds, of the oldest news that a destination has yet to receive.
	OldestUndelivered Metric = "OldestUndeliveredNotification"
	// TimeToReady is the seconds from a launch to a Ready Node.
	TimeToReady Metric = "TimeToReady"
	// TimeToAlert is the seconds from the first failing launch to the opening of its incident.
	TimeToAlert Metric = "TimeToAlert"
	// JoinFailures counts the instances, launches and add-ons that joined an incident.
	JoinFailures Metric = "JoinFailures"
	// BadMessages counts events and pokes that were malformed or of an unknown kind.
	BadMessages Metric = "BadMessages"
)

// Settings are the resources of a deployment, as one function is told of them.
type Settings struct {
	Name        string
	Account     string
	Table       string
	Bucket      string
	CheckQueue  string
	NotifyQueue string
	Topic       string
	Document    string
	CheckRole   string
	// VPCCheckQueues maps the ID of each VPC that has a check function to the URL of its queue.
	VPCCheckQueues map[string]string
}

// ReadSettings reads the environment through getenv, and names every required variable that is not set.
func ReadSettings(getenv func(string) string, required ...string) (Settings, error) {
	var problems []error
	for _, name := range required {
		if getenv(name) == "" {
			problems = append(problems, fmt.Errorf("%s is not set", name))
		}
	}
	settings := Settings{
		Name:        getenv(EnvName),
		Account:     getenv(EnvAccount),
		Table:       getenv(EnvTable),
		Bucket:      getenv(EnvBucket),
		CheckQueue:  getenv(EnvCheckQueue),
		NotifyQueue: getenv(EnvNotifyQueue),
		Topic:       getenv(EnvTopic),
		Document:    getenv(EnvDocument),
		CheckRole:   getenv(EnvCheckRole),
	}
	if queues := getenv(EnvVPCCheckQueues); queues != "" {
		if err := json.Unmarshal([]byte(queues), &settings.VPCCheckQueues); err != nil {
			problems = append(problems, fmt.Errorf("%s is not a JSON object from VPC ID to queue URL: %w", EnvVPCCheckQueues, err))
		}
	}
	return settings, errors.Join(problems...)
}

// CheckQueueFor returns the URL of the queue that serves the clusters of a VPC.
func (s Settings) CheckQueueFor(vpcID string) string {
	if url, ok := s.VPCCheckQueues[vpcID]; ok {
		return url
	}
	return s.CheckQueue
}
