package deployment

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

// Metrics lists them all.
var Metrics = []Metric{CompletedPasses, OldestOverdueWatch, OldestUndelivered, TimeToReady, TimeToAlert, JoinFailures, BadMessages}

// Alarms is how many alarms the stack has, for the estimate of its cost. Its tests hold it to this.
const Alarms = 5
