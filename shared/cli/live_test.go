package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/joinwatch/joinwatch/shared/internal/diagnosis"
)

// atEndpoint points the real SDK at a handler, with nothing of the developer's own AWS settings.
func atEndpoint(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	home := t.TempDir()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "JOINWATCH_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"HOME": home, "AWS_CONFIG_FILE": filepath.Join(home, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "credentials"),
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "eu-west-1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1",
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
	} {
		t.Setenv(name, value)
	}
	return server
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCheckSaysInOneLineWhyTheAccountCannotBeRead(t *testing.T) {
	for want, arrange := range map[string]func(*testing.T, *httptest.Server){
		"AWS rejected the credentials (ExpiredToken)": func(*testing.T, *httptest.Server) {},
		"cannot reach AWS":                            func(_ *testing.T, server *httptest.Server) { server.Close() },
		"no usable AWS credentials":                   func(t *testing.T, _ *httptest.Server) { t.Setenv("AWS_ACCESS_KEY_ID", "") },
		"SSO session has expired": func(t *testing.T, _ *httptest.Server) {
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			writeFile(t, os.Getenv("AWS_CONFIG_FILE"), "[default]\nsso_session = work\nsso_account_id = 444455556666\nsso_role_name = Read\n"+
				"[sso-session work]\nsso_region = eu-west-1\nsso_start_url = https://sso.invalid/start\n")
		},
	} {
		t.Run(want, func(t *testing.T) {
			arrange(t, atEndpoint(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusForbidden)
				fmt.Fprint(w, "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>expired</Message></Error></ErrorResponse>")
			}))
			var stdout, stderr strings.Builder
			status := Run(t.Context(), []string{"check", "--cluster", "prod"}, nil, &stdout, &stderr)
			if status != exitCouldNotRun || stdout.Len() > 0 || strings.Count(stderr.String(), "\n") != 1 || !strings.Contains(stderr.String(), want) {
				t.Errorf("exit %d, with %q and %q", status, &stdout, &stderr)
			}
		})
	}
}

// The endpoint knows one instance and one Node. It lacks every other call, as emulators lack some.
func TestCheckGoesOnWhereAnEndpointLacksCalls(t *testing.T) {
	server := atEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("Action") == "DescribeInstances":
			fmt.Fprint(w, `<DescribeInstancesResponse><reservationSet><item><instancesSet><item><instanceId>i-0abc</instanceId>
				<instanceState><name>running</name></instanceState><vpcId>vpc-1</vpcId><subnetId>subnet-1</subnetId><imageId>ami-1</imageId>
				<iamInstanceProfile><arn>arn:aws:iam::444455556666:instance-profile/node</arn></iamInstanceProfile>
				</item></instancesSet></item></reservationSet></DescribeInstancesResponse>`)
		case r.URL.Path == "/api/v1/nodes":
			fmt.Fprint(w, `{"items":[{"metadata":{"name":"one"},"spec":{"providerID":"aws:///eu-west-1a/i-0abc"},
				"status":{"conditions":[{"type":"Ready","status":"True"}]}}]}`)
		case strings.HasPrefix(r.URL.Path, "/api"):
			fmt.Fprint(w, `{"items":[]}`)
		default:
			http.NotFound(w, r)
		}
	})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	writeFile(t, kubeconfig, fmt.Sprintf(
		"{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL))

	var stdout, stderr strings.Builder
	status := Run(t.Context(), []string{"check", "--cluster", "prod", "--instance", "i-0abc", "--kubeconfig", kubeconfig, "-o", "json"}, nil, &stdout, &stderr)
	var result diagnosis.Report
	if err := json.Unmarshal([]byte(stdout.String()), &result); err != nil {
		t.Fatalf("exit %d: %s", status, &stderr)
	}
	if status != exitHealthy || !strings.Contains(stdout.String(), "iam:GetInstanceProfile is not supported by this endpoint") {
		t.Errorf("exit %d:\n%s", status, &stdout)
	}
}
