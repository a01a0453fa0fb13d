package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A Kubelet is a real kubelet and containerd, acting as an instance.
type Kubelet struct {
	t       *testing.T
	process *process
	cniDir  string
}

// sandbox keeps the kubelet and containerd off the host: they get their own
// /run, /var and kernel settings, and cannot write to cgroups.
const sandbox = `set -eu
for dir in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$dir"; done
for dir in $(awk '$3 ~ /^cgroup/ {print $2}' /proc/mounts); do mount -o remount,bind,ro "$dir"; done
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1 vm/panic_on_oom=0 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	[ -e "/proc/sys/${setting%=*}" ] || continue
	file=$(mktemp -p /run)
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${setting%=*}"
done
containerd --config "$DIR/containerd.toml" >"$DIR/containerd.log" 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
exec "$@"
`

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %q
conf_dir = %q
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: %q
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
failSwapOn: false
makeIPTablesUtilChains: false
protectKernelDefaults: true
enableServer: false
healthzPort: 0
nodeStatusUpdateFrequency: 2s
`

// SkipUnlessRoot skips a test that starts a kubelet.
func SkipUnlessRoot(t *testing.T) {
	t.Helper()
	if os.Getenv("JOINWATCH_ISOLATED") != "root" {
		t.Skip("a kubelet needs root")
	}
}

// UnrelatedCA is a certificate authority that signed nothing.
func UnrelatedCA(t *testing.T) []byte {
	t.Helper()
	return []byte(certificatePEM(selfSigned(t, "unrelated.invalid")))
}

// StartKubelet runs a kubelet that trusts ca and signs in with the instance's
// role. From then on Run Command returns its log as the instance's.
func (c *Cluster) StartKubelet(instance *Instance, ca []byte) *Kubelet {
	t := c.t
	t.Helper()
	dir := t.TempDir()
	kubelet := &Kubelet{t: t, cniDir: filepath.Join(dir, "cni")}
	must(t, os.Mkdir(kubelet.cniDir, 0o700))
	writeFile(t, dir, "containerd.toml", fmt.Sprintf(containerdConfig, tool("debian/usr/lib/cni"), kubelet.cniDir))
	token := c.Token(c.account.tokens.assume(instance.Role, instance.ID))

	kubelet.process = start(t, "kubelet",
		[]string{"DIR=" + dir, "PATH=" + tool("debian/usr/bin") + ":" + os.Getenv("PATH")},
		"unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", sandbox, "sh",
		tool("kubernetes/bin/kubelet"), "--v=2", "--hostname-override="+instance.NodeName,
		"--config="+writeFile(t, dir, "kubelet.yaml", fmt.Sprintf(kubeletConfig, instance.providerID())),
		"--kubeconfig="+writeFile(t, dir, "kubeconfig", kubeconfig(c.URL, ca, token)))
	c.account.setLogs(instance, func() Logs { return Logs{"kubelet.log": kubelet.process.log()} })
	return kubelet
}

// AwaitLog waits until the kubelet has logged some text.
func (k *Kubelet) AwaitLog(text string) {
	k.t.Helper()
	k.process.await(k.t, func() error {
		if !strings.Contains(k.process.log(), text) {
			return fmt.Errorf("the kubelet has not logged %q", text)
		}
		return nil
	})
}

// InstallCNI gives containerd a network configuration, as a CNI pod would.
func (k *Kubelet) InstallCNI() {
	k.t.Helper()
	writeFile(k.t, k.cniDir, "10-test.conflist", `{"cniVersion":"0.4.0","name":"test","plugins":[{"type":"loopback"}]}`)
}

// Stop ends the kubelet and its containerd.
func (k *Kubelet) Stop() { k.process.kill() }

// AwaitReady waits until the Node of an instance is Ready.
func (c *Cluster) AwaitReady(instance *Instance) {
	c.t.Helper()
	c.Kubectl("", "wait", "--for=create", "--timeout="+patience.String(), "node/"+instance.NodeName)
	c.Kubectl("", "wait", "--for=condition=Ready", "--timeout="+patience.String(), "node/"+instance.NodeName)
}
