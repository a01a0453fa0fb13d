package template

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Strings is a policy element, written as one string or as a list.
type Strings []string

// UnmarshalJSON accepts both forms.
func (s *Strings) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*s = Strings{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(s))
}

// A Statement is one statement of an IAM policy.
type Statement struct {
	Effect    string
	Action    Strings
	Resource  Strings
	Condition map[string]map[string]Strings // operator, then key
}

// A Policy is all the statements of a role.
type Policy []Statement

// A Request is what IAM decides on.
type Request struct {
	Action, Resource string
	Context          map[string]string
}

// Allows decides as IAM does for identity policies: something allows, and
// nothing denies. An operator that it does not know is an error, not a guess.
func (p Policy) Allows(request Request) (bool, error) {
	allowed := false
	for _, statement := range p {
		applies, err := statement.applies(request)
		if err != nil {
			return false, err
		}
		if applies && statement.Effect == "Deny" {
			return false, nil
		}
		allowed = allowed || applies
	}
	return allowed, nil
}

// Actions lists what the policy allows on any resource, sorted.
func (p Policy) Actions() []string {
	var actions []string
	for _, statement := range p {
		if statement.Effect == "Allow" {
			actions = append(actions, statement.Action...)
		}
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

func (s Statement) applies(request Request) (bool, error) {
	if !s.Action.match(request.Action) || !s.Resource.match(request.Resource) {
		return false, nil
	}
	applies := true
	for operator, keys := range s.Condition {
		for key, wanted := range keys {
			value, present := request.Context[key]
			switch operator {
			case "Null":
				applies = applies && slices.Contains(wanted, fmt.Sprint(!present))
			case "StringEquals":
				applies = applies && present && slices.Contains(wanted, value)
			case "StringLike", "ArnLike":
				applies = applies && present && wanted.match(value)
			default:
				return false, fmt.Errorf("condition operator %s is not implemented", operator)
			}
		}
	}
	return applies, nil
}

func (s Strings) match(value string) bool {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	return slices.ContainsFunc(s, func(pattern string) bool {
		return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(value)
	})
}
