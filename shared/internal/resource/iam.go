package resource

import (
	"encoding/json"
	"strings"
	"time"
)

// InstanceProfile is the answer of GetInstanceProfile.
type InstanceProfile struct {
	Name  string `json:"InstanceProfileName"`
	Arn   string
	Roles []Role
}

// Role is the answer of GetRole.
type Role struct {
	RoleName   string
	Arn        string
	Path       string
	CreateDate time.Time `json:",omitzero"`
	// AssumeRolePolicyDocument is a JSON object, as the AWS CLI prints it; the API URL-encodes it.
	AssumeRolePolicyDocument json.RawMessage `json:",omitempty"`
}

// Simulation is the answer of SimulatePrincipalPolicy for one role.
type Simulation struct {
	PolicySourceArn   string
	EvaluationResults []Evaluation
}

// Evaluation is the simulator's decision on one action.
type Evaluation struct {
	EvalActionName                    string
	EvalDecision                      string
	MissingContextValues              []string                                     `json:",omitempty"`
	OrganizationsDecisionDetail       *struct{ AllowedByOrganizations bool }       `json:",omitempty"`
	PermissionsBoundaryDecisionDetail *struct{ AllowedByPermissionsBoundary bool } `json:",omitempty"`
}

// Denied reports whether the decision proves a denial. The simulator is given little request context, so it wrongly
// denies whatever an organisation or a condition restricts by region, tag or VPC.
func (e Evaluation) Denied() bool {
	organisation := e.OrganizationsDecisionDetail
	return strings.HasSuffix(e.EvalDecision, "Deny") && len(e.MissingContextValues) == 0 &&
		(organisation == nil || organisation.AllowedByOrganizations)
}

// OIDCProvider is an item of ListOpenIDConnectProviders.
type OIDCProvider struct {
	Arn string
}
