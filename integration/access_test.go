//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/joinwatch/joinwatch/integration/internal/rig"
	"github.com/joinwatch/joinwatch/internal/deployment"
)

const kubernetesUser = "joinwatch"

// grantAccess does what joinwatch rbac says, and nothing more.
func (w *world) grantAccess() {
	w.t.Helper()
	var steps struct{ AWSAuthRow string }
	printed := w.cli(0, "rbac", "--output", "json", "--role-arn", w.Outputs[deployment.OutputCheckRole].Value)
	if err := json.Unmarshal([]byte(printed), &steps); err != nil {
		w.t.Fatal(err)
	}
	w.cluster.Apply(w.cli(0, "rbac"))
	w.cluster.Map(steps.AWSAuthRow, w.Check.Session)
}

func testClusterAccess(t *testing.T, account *rig.Account) {
	w := &world{t: t, account: account, cluster: account.NewCluster(clusterName, false), Deployment: account.Deploy("")}
	w.cluster.InstallNetworking(false)
	instance := w.cluster.Launch(rig.Launch{Age: overdue})
	w.cluster.MapNodes(instance)
	w.cluster.Register(instance, true)
	w.announce(instance)

	w.expectOpened("cannot-see-cluster")
	for _, step := range []string{"joinwatch rbac", w.Check.Session.Role} {
		if notice := w.Slack.Messages()[0].Blocks; !strings.Contains(notice, step) {
			t.Errorf("the notice lacks %q: %s", step, notice)
		}
	}
	w.grantAccess()
	w.expectResolved()

	w.cluster.Apply("{apiVersion: v1, kind: Secret, metadata: {name: private, namespace: kube-system}, stringData: {key: value}}")
	forged := w.Check.Session
	forged.SecretAccessKey = "another"
	genuine := w.cluster.Token(w.Check.Session)
	for _, read := range []struct {
		token, path string
		status      int
	}{
		{genuine, "/api/v1/nodes", http.StatusOK},
		{genuine, "/api/v1/namespaces/kube-system/secrets/private", http.StatusForbidden},
		{genuine, "/api/v1/secrets", http.StatusForbidden},
		{genuine, "/api/v1/namespaces/kube-system/configmaps", http.StatusForbidden},
		{genuine, "/api/v1/namespaces/default/pods", http.StatusForbidden},
		{genuine, "/api/v1/nodes/" + instance.NodeName + "/proxy/pods", http.StatusForbidden},
		{w.cluster.Token(forged), "/api/v1/nodes", http.StatusUnauthorized},
	} {
		if err := w.cluster.Expect(read.token, read.path, read.status); err != nil {
			t.Error(err)
		}
	}
	rig.Eventually(t, "the audit log, on which the other tests rely", func() error {
		if refused := w.cluster.Refused(kubernetesUser); !slices.Contains(refused, "/api/v1/secrets") {
			return fmt.Errorf("it has the refusals %v", refused)
		}
		return nil
	})
}
