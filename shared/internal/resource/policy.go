package resource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Policy is an IAM policy document: a role's trust, or the policy of a VPC endpoint.
type Policy struct {
	Statement OneOrMany[Statement]
}

// Statement is one statement of a Policy.
type Statement struct {
	Effect    string
	Principal Principal
	Action    OneOrMany[string]
	NotAction OneOrMany[string]
	Resource  OneOrMany[string]
	// Condition holds values by operator, then by key.
	Condition map[string]map[string]OneOrMany[ConditionValue]
}

// Principal says whom a Statement is about.
type Principal struct {
	AWS, Service, Federated OneOrMany[string]
}

// ConditionValue is a string, number or boolean of a condition, as text.
type ConditionValue string

// OneOrMany is a list that a policy may write as its only item.
type OneOrMany[T any] []T

// ParsePolicy reads a policy document.
func ParsePolicy(document []byte) (Policy, error) {
	var policy Policy
	if err := json.Unmarshal(document, &policy); err != nil {
		return Policy{}, fmt.Errorf("parse policy: %w", err)
	}
	return policy, nil
}

// Covers reports whether the statement applies to the action, whatever its effect.
func (s Statement) Covers(action string) bool {
	matches := func(pattern string) bool {
		// Actions hold no slash, so path.Match treats * and ? as IAM does.
		matched, err := path.Match(strings.ToLower(pattern), strings.ToLower(action))
		return matched && err == nil
	}
	if len(s.NotAction) > 0 {
		return !slices.ContainsFunc(s.NotAction, matches)
	}
	return slices.ContainsFunc(s.Action, matches)
}

// UnmarshalJSON reads a list or a single item.
func (list *OneOrMany[T]) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]T)(list))
	}
	*list = make([]T, 1)
	return json.Unmarshal(data, &(*list)[0])
}

// UnmarshalJSON reads "*" as any AWS principal.
func (p *Principal) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &p.AWS)
	}
	type plain Principal
	return json.Unmarshal(data, (*plain)(p))
}

// UnmarshalJSON reads any scalar.
func (v *ConditionValue) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(v))
	}
	*v = ConditionValue(data)
	return nil
}
