//go:build integration

package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/joinwatch/joinwatch/integration/internal/rig"
)

const (
	// young is old enough to be sampled and short of any deadline, so an alert needs a proven cause.
	young = 2 * time.Minute
	// overdue is past the deadline of a Linux node.
	overdue = 7 * time.Minute
)

// A failure is one of the ways in which real nodes have been reported to fail.
type failure struct {
	name, cause, proof string
	notEKS             bool
	customNetworking   bool
	// stage launches an instance that fails, and returns it with the repair.
	stage func(*world) (*rig.Instance, func())
}

var referenceFailures = []failure{
	{name: "kube-proxy-race", cause: "kube-proxy-race", proof: "10.100.0.1:443", stage: func(w *world) (*rig.Instance, func()) {
		return w.crashingCNI(func(instance *rig.Instance) rig.Logs {
			proxyStarted := instance.Launched.Add(100 * time.Second)
			return rig.Logs{
				"ipamd.log": ipamdError(instance, `Failed to create client: error communicating with apiserver: Get "https://10.100.0.1:443/version?timeout=32s": dial tcp 10.100.0.1:443: i/o timeout`),
				"kube-proxy.log": fmt.Sprintf(`%s stderr F I%s       1 service.go:390] Adding new service port "default/kubernetes:https" at 10.100.0.1:443/TCP`,
					proxyStarted.Format(time.RFC3339Nano), proxyStarted.Format(klogTime)),
			}
		})
	}},
	{name: "cni-iam", cause: "cni-iam-permission-missing", proof: "UnauthorizedOperation", stage: (*world).deniedCNI},
	{name: "eniconfig", cause: "eniconfig-missing", proof: rig.Zone, customNetworking: true, stage: func(w *world) (*rig.Instance, func()) {
		instance, restart := w.crashingCNI(func(instance *rig.Instance) rig.Logs {
			return rig.Logs{"ipamd.log": ipamdError(instance, `error while retrieving eniconfig: ENIConfig.crd.k8s.amazonaws.com "`+rig.Zone+`" not found`)}
		})
		return instance, func() {
			w.cluster.Apply(fmt.Sprintf("{apiVersion: crd.k8s.amazonaws.com/v1alpha1, kind: ENIConfig, metadata: {name: %s}, spec: {subnet: %s, securityGroups: [%s]}}",
				rig.Zone, instance.Subnet, w.cluster.SecurityGroup))
			restart()
		}
	}},
	{name: "private-vpc", cause: "vpc-endpoint-missing", proof: "error listing AWS instances", notEKS: true, stage: func(w *world) (*rig.Instance, func()) {
		instance := w.cluster.Launch(rig.Launch{Age: overdue, Subnet: w.cluster.IsolatedSubnet})
		w.cluster.MapNodes(instance)
		w.account.SetLogs(instance, rig.Logs{"kubelet.log": journal(instance, "kubelet", "F",
			`failed to run Kubelet: could not init cloud provider "aws": error finding instance `+instance.ID+
				`: "error listing AWS instances: \"RequestError: send request failed\\ncaused by: Post \\\"https://ec2.us-east-1.amazonaws.com/\\\": dial tcp 198.51.100.7:443: i/o timeout\""`)})
		return instance, func() { w.replace(instance, rig.Launch{}) }
	}},
	{name: "security-group", cause: "cluster-security-group-blocks", proof: "sg-", stage: func(w *world) (*rig.Instance, func()) {
		instance := w.cluster.Launch(rig.Launch{Age: overdue, SecurityGroup: w.cluster.OtherSecurityGroup})
		w.cluster.MapNodes(instance)
		w.account.SetLogs(instance, rig.Logs{"kubelet.log": journal(instance, "kubelet", "E", `"Error getting node" err="node \"`+instance.NodeName+`\" not found"`) +
			journal(instance, "kubelet", "E", `"Container runtime network not ready" networkReady="NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized"`)})
		return instance, func() { w.replace(instance, rig.Launch{}) }
	}},
	{name: "windows-role", cause: "windows-role-lacks-kube-proxy", proof: "endpointslices", stage: func(w *world) (*rig.Instance, func()) {
		instance := w.cluster.Launch(rig.Launch{Age: overdue, Windows: true, Role: rig.LinuxRole})
		w.cluster.MapNodes(instance)
		w.cluster.Register(instance, true)
		w.account.SetLogs(instance, rig.Logs{"kube-proxy.log": journal(instance, "kube-proxy", "E",
			`Failed to watch *v1.EndpointSlice: failed to list *v1.EndpointSlice: endpointslices.discovery.k8s.io is forbidden: User "system:node:`+
				instance.NodeName+`" cannot list resource "endpointslices" in API group "discovery.k8s.io" at the cluster scope`)})
		return instance, func() {
			w.cluster.MapNodes(w.replace(instance, rig.Launch{Windows: true, Role: rig.WindowsRole}), "eks:kube-proxy-windows")
		}
	}},
}

func (f failure) test(t *testing.T, account *rig.Account) {
	w := &world{t: t, account: account, cluster: account.NewCluster(clusterName, f.notEKS)}
	config := ""
	if f.notEKS {
		config = fmt.Sprintf("clusters: [{name: %s, endpoint: %q, certificateAuthority: %s}]", clusterName, w.cluster.URL, base64.StdEncoding.EncodeToString(w.cluster.CA))
	}
	w.Deployment = account.Deploy(config)
	w.grantAccess()
	w.cluster.InstallNetworking(f.customNetworking)

	instance, repair := f.stage(w)
	w.announce(instance)
	alert := w.expectOpened(f.cause)
	expectProof(t, alert, f.proof)
	if again := w.cli(1, "diagnose", "--output", "json", alert.Bundle); causeOf(t, again) != f.cause {
		t.Errorf("the stored bundle gives another answer: %s", again)
	}
	repair()
	w.expectResolved()
}

func causeOf(t *testing.T, report string) string {
	t.Helper()
	var parsed struct{ Cause struct{ ID string } }
	if err := json.Unmarshal([]byte(report), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed.Cause.ID
}

// crashingCNI launches an instance that registers and whose aws-node keeps failing, until the returned restart.
func (w *world) crashingCNI(logs func(*rig.Instance) rig.Logs) (instance *rig.Instance, restart func()) {
	instance = w.cluster.Launch(rig.Launch{Age: young})
	w.cluster.MapNodes(instance)
	w.cluster.Register(instance, false)
	w.account.SetLogs(instance, logs(instance))
	return instance, func() { w.cluster.Register(instance, true) }
}

func (w *world) deniedCNI() (*rig.Instance, func()) {
	w.account.Withhold(rig.LinuxRole, "ec2:DescribeNetworkInterfaces")
	instance, restart := w.crashingCNI(func(instance *rig.Instance) rig.Logs {
		return rig.Logs{"ipamd.log": ipamdError(instance,
			"Failed to call ec2:DescribeNetworkInterfaces for [eni-0aaaabbbbccccdddd]: UnauthorizedOperation: You are not authorized to perform this operation.")}
	})
	return instance, func() {
		w.account.Withhold(rig.LinuxRole, "")
		restart()
	}
}

// replace terminates an instance, and launches one that works.
func (w *world) replace(old *rig.Instance, launch rig.Launch) *rig.Instance {
	w.cluster.Terminate(old)
	launch.Age = 100 * time.Second
	instance := w.cluster.Launch(launch)
	w.cluster.Register(instance, true)
	w.account.SetLogs(instance, rig.Logs{"kube-proxy.log": journal(instance, "kube-proxy", "I", `"Caches are synced" controller="endpoint slice config"`)})
	w.announce(instance)
	return instance
}

const klogTime = "0102 15:04:05.000000"

// journal is a klog line in the journal, from half a minute after the launch.
func journal(instance *rig.Instance, program, severity, message string) string {
	at := instance.Launched.Add(30 * time.Second)
	return fmt.Sprintf("%s node %s[2001]: %s%s    2001 server.go:100] %s\n", at.Format("2006-01-02T15:04:05-0700"), program, severity, at.Format(klogTime), message)
}

func ipamdError(instance *rig.Instance, message string) string {
	return fmt.Sprintf(`{"level":"error","ts":%q,"caller":"ipamd/ipamd.go:400","msg":%q}`+"\n", instance.Launched.Add(time.Minute).Format(time.RFC3339), message)
}

func testHealthyLaunchIsSilent(t *testing.T, account *rig.Account) {
	w := newWorld(t, account)
	w.cluster.InstallNetworking(false)
	// Past the deadline, a node that joinwatch wrongly took for failing would be announced at once.
	instance := w.cluster.Launch(rig.Launch{Age: overdue})
	w.cluster.MapNodes(instance)
	w.cluster.Register(instance, true)
	w.announce(instance)

	w.Until("the node to be found working", func() bool { return strings.Contains(w.Check.Log(), `"TimeToReady":`) })
	if alerts, messages := w.Alerts(), w.Slack.Messages(); len(alerts) > 0 || len(messages) > 0 {
		t.Errorf("a healthy launch gave %+v and %+v", alerts, messages)
	}
	w.cli(0, "check", "--cluster", clusterName, "--instance", instance.ID, "--kubeconfig", w.cluster.Kubeconfig)
}

func testAddonEventAlone(t *testing.T, account *rig.Account) {
	w := newWorld(t, account)
	w.cluster.SetAddon("coredns", &rig.AddonIssue{
		Status: "UPDATE_FAILED", Code: "ConfigurationConflict",
		Message: "Conflicts found when trying to apply. Will not continue due to resolve conflicts mode. Conflicts: ConfigMap coredns - .data.Corefile",
	})
	w.Publish(rig.Event{Source: "aws.eks", DetailType: "EKS Addon Update Failed", Resources: []string{}, Detail: []byte("{}")})
	w.expectOpened("addon-configuration-conflict")
	w.cluster.SetAddon("coredns", nil)
	w.expectResolved()
}
