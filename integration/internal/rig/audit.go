package rig

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, userGroups: ["system:masters"]}
  - {level: Metadata}
`

// Refused lists the requests of a user that RBAC has refused, from the API server's audit log.
func (c *ControlPlane) Refused(user string) []string {
	c.t.Helper()
	log, err := os.ReadFile(c.auditLog)
	must(c.t, err)
	var paths []string
	for line := range strings.Lines(string(log)) {
		var entry struct {
			RequestURI     string
			User           struct{ Username string }
			ResponseStatus struct{ Code int }
		}
		// The last line may be half written.
		if json.Unmarshal([]byte(line), &entry) == nil && entry.User.Username == user && entry.ResponseStatus.Code == http.StatusForbidden {
			paths = append(paths, entry.RequestURI)
		}
	}
	return paths
}
