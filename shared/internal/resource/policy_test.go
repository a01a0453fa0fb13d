package resource

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParsePolicyReadsShortForms(t *testing.T) {
	got, err := ParsePolicy([]byte(`{"Statement": {"Effect": "Allow", "Principal": "*", "Action": "s3:Get*",
		"Condition": {"Bool": {"aws:SecureTransport": true}, "StringEquals": {"aws:SourceVpc": ["vpc-1", "vpc-2"]}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := Policy{Statement: OneOrMany[Statement]{{
		Effect: "Allow", Principal: Principal{AWS: OneOrMany[string]{"*"}}, Action: OneOrMany[string]{"s3:Get*"},
		Condition: map[string]map[string]OneOrMany[ConditionValue]{
			"Bool":         {"aws:SecureTransport": {"true"}},
			"StringEquals": {"aws:SourceVpc": {"vpc-1", "vpc-2"}},
		},
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := ParsePolicy([]byte(`{"Statement": 7}`)); err == nil {
		t.Error("a number was read as a statement")
	}
}

func TestStatementCovers(t *testing.T) {
	tests := []struct {
		statement Statement
		want      bool
	}{
		{Statement{Action: []string{"*"}}, true},
		{Statement{Action: []string{"s3:*", "EC2:describe*"}}, true},
		{Statement{Action: []string{"ec2:DescribeInstance"}}, false},
		{Statement{NotAction: []string{"ec2:*"}}, false},
		{Statement{NotAction: []string{"s3:*"}}, true},
		{Statement{}, false},
	}
	for _, test := range tests {
		if got := test.statement.Covers("ec2:DescribeInstances"); got != test.want {
			t.Errorf("%+v: got %t", test.statement, got)
		}
	}
}
