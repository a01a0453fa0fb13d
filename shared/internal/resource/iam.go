package resource

import (
	"encoding/json"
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

// OIDCProvider is an item of ListOpenIDConnectProviders.
type OIDCProvider struct {
	Arn string
}
