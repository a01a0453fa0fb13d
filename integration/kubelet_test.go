//go:build integration

package integration

import (
	"testing"

	"github.com/joinwatch/joinwatch/integration/internal/rig"
)

// In these tests nothing is written for the node: its log and its Node are a real kubelet's.

func launchForKubelet(t *testing.T, account *rig.Account) (*world, *rig.Instance) {
	t.Helper()
	rig.SkipUnlessRoot(t)
	w := newWorld(t, account)
	return w, w.cluster.Launch(rig.Launch{Age: overdue})
}

func testUnmappedRole(t *testing.T, account *rig.Account) {
	w, instance := launchForKubelet(t, account)
	kubelet := w.cluster.StartKubelet(instance, w.cluster.CA)
	kubelet.AwaitLog("Unable to register node")
	w.announce(instance)
	expectProof(t, w.expectOpened("node-role-not-mapped"), "Unauthorized")

	kubelet.InstallCNI()
	w.cluster.MapNodes(instance)
	w.cluster.AwaitReady(instance)
	w.expectResolved()
}

func testWrongCA(t *testing.T, account *rig.Account) {
	w, instance := launchForKubelet(t, account)
	w.cluster.MapNodes(instance)
	kubelet := w.cluster.StartKubelet(instance, rig.UnrelatedCA(t))
	kubelet.AwaitLog("Unable to register node")
	w.announce(instance)
	expectProof(t, w.expectOpened("cluster-ca-invalid"), "unknown authority")

	kubelet.Stop()
	w.cluster.StartKubelet(instance, w.cluster.CA).InstallCNI()
	w.cluster.AwaitReady(instance)
	w.expectResolved()
}

func testNoCNI(t *testing.T, account *rig.Account) {
	w, instance := launchForKubelet(t, account)
	w.cluster.MapNodes(instance)
	kubelet := w.cluster.StartKubelet(instance, w.cluster.CA)
	kubelet.AwaitLog("Successfully registered node")
	w.announce(instance)
	w.expectOpened("cni-not-installed")

	kubelet.InstallCNI()
	w.cluster.AwaitReady(instance)
	w.expectResolved()
}
