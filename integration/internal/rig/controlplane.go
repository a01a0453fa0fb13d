package rig

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// A ControlPlane is etcd and kube-apiserver, with RBAC, the node authorizer and
// aws-iam-authenticator reading the aws-auth ConfigMap. It runs no controllers.
type ControlPlane struct {
	t          *testing.T
	URL        string
	CA         []byte
	adminToken string
	auditLog   string
	// Kubeconfig is the path of an administrator's.
	Kubeconfig string
	client     *http.Client
}

// starting lets one API server start at a time: it gives up if its start-up
// hooks are starved of processor time.
var starting sync.Mutex

func startControlPlane(t *testing.T, cluster string, account *Account) *ControlPlane {
	t.Helper()
	starting.Lock()
	defer starting.Unlock()

	dir, port := t.TempDir(), nextPort()
	c := &ControlPlane{t: t, URL: "https://127.0.0.1:" + port, adminToken: rand.Text(), auditLog: filepath.Join(dir, "audit.log")}
	certificate := selfSigned(t, "127.0.0.1")
	c.CA = []byte(certificatePEM(certificate))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CA)
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}}
	c.Kubeconfig = writeFile(t, dir, "admin.kubeconfig", kubeconfig(c.URL, c.CA, c.adminToken))

	etcd := nextAddress()
	start(t, "etcd", nil, tool("kubernetes/bin/etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd, "--listen-peer-urls=http://"+nextAddress(),
	).awaitAddress(t, etcd)

	webhook, authenticatorPort := filepath.Join(dir, "webhook.kubeconfig"), nextPort()
	environment := append(account.OperatorEnvironment(),
		"HTTPS_PROXY="+account.tokens.proxyURL,
		"SSL_CERT_FILE="+writeFile(t, dir, "sts.crt", certificatePEM(account.tokens.certificate)))
	authenticator := start(t, "authenticator", environment, tool("bin/aws-iam-authenticator"), "server",
		"--cluster-id="+cluster, "--address=127.0.0.1", "--port="+authenticatorPort, "--state-dir="+dir,
		"--generate-kubeconfig="+webhook, "--backend-mode=EKSConfigMap", "--kubeconfig="+c.Kubeconfig)
	authenticator.awaitAddress(t, "127.0.0.1:"+authenticatorPort)

	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	must(t, err)
	keyFile := writeFile(t, dir, "server.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	caFile := writeFile(t, dir, "server.crt", string(c.CA))
	start(t, "kube-apiserver", nil, tool("kubernetes/bin/kube-apiserver"),
		"--etcd-servers=http://"+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--enable-priority-and-fairness=false", "--watch-cache=false", "--endpoint-reconciler-type=none", "--service-cluster-ip-range="+serviceCIDR,
		"--tls-cert-file="+caFile, "--tls-private-key-file="+keyFile,
		"--service-account-key-file="+caFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer="+c.URL,
		"--token-auth-file="+writeFile(t, dir, "tokens.csv", c.adminToken+",admin,admin,system:masters\n"),
		"--authentication-token-webhook-config-file="+webhook, "--authentication-token-webhook-cache-ttl=0",
		"--audit-policy-file="+writeFile(t, dir, "audit.yaml", auditPolicy), "--audit-log-path="+c.auditLog,
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		// Only the stand-in for pod logs has such an address, so no address of the emulator is ever dialled.
		"--kubelet-preferred-address-types=ExternalIP",
		// Both rely on controllers: one to make service accounts, one to lift the not-ready taint.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	).await(t, func() error { return c.Expect(c.adminToken, "/readyz", http.StatusOK) })
	Eventually(t, "kube-system", func() error { return c.Expect(c.adminToken, "/api/v1/namespaces/kube-system", http.StatusOK) })
	return c
}

// Apply creates or replaces the objects of a manifest, as an administrator.
func (c *ControlPlane) Apply(manifest string) {
	c.t.Helper()
	c.Kubectl(manifest, "apply", "--server-side", "--force-conflicts", "--validate=false", "--filename=-")
}

// Kubectl runs kubectl as an administrator and returns what it prints.
func (c *ControlPlane) Kubectl(stdin string, args ...string) string {
	c.t.Helper()
	command := exec.CommandContext(c.t.Context(), tool("kubernetes/bin/kubectl"), args...)
	command.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + filepath.Dir(c.Kubeconfig)}
	command.Stdin = strings.NewReader(stdin)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(output)
}

// setStatus writes the status of an object, in place of the kubelet or controller that would.
func (c *ControlPlane) setStatus(kind, name string, status object) {
	c.t.Helper()
	patch, err := json.Marshal(object{"status": status})
	must(c.t, err)
	c.Kubectl("", "patch", kind, name, "--namespace=kube-system", "--subresource=status", "--type=merge", "--patch="+string(patch))
}

// Expect reads a path with a token, and returns an error unless the reply has that status.
func (c *ControlPlane) Expect(token, path string, status int) error {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.URL+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != status {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return fmt.Errorf("GET %s: %s, want %d: %s", path, response.Status, status, body)
	}
	return nil
}

func kubeconfig(server string, ca []byte, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: test, user: {token: %q}}]
`, server, base64.StdEncoding.EncodeToString(ca), token)
}
