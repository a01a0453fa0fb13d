package template

import (
	"encoding/json"
	"testing"
)

func TestPolicyAllows(t *testing.T) {
	var policy Policy
	err := json.Unmarshal([]byte(`[
		{"Effect": "Allow", "Action": ["s3:PutObject", "s3:Get*"], "Resource": "arn:aws:s3:::b.1/*"},
		{"Effect": "Deny", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::b.1/private"},
		{"Effect": "Allow", "Action": "ssm:SendCommand", "Resource": "*", "Condition": {"Null": {"tag": "false"}}},
		{"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*", "Condition": {"StringLike": {"via": "s?s.*"}}},
		{"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": "*", "Condition": {"Bool": {"tls": "true"}}}
	]`), &policy)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		request Request
		want    bool
	}{
		{Request{"s3:GetObject", "arn:aws:s3:::b.1/key", nil}, true},
		{Request{"s3:GetObject", "arn:aws:s3:::b.1/private", nil}, false},
		{Request{"s3:GetObject", "arn:aws:s3:::bx1/key", nil}, false},
		{Request{"s3:DeleteObject", "arn:aws:s3:::b.1/key", nil}, false},
		{Request{"ssm:SendCommand", "i-1", map[string]string{"tag": ""}}, true},
		{Request{"ssm:SendCommand", "i-1", nil}, false},
		{Request{"kms:Decrypt", "key", map[string]string{"via": "sqs.example"}}, true},
		{Request{"kms:Decrypt", "key", map[string]string{"via": "s3.example"}}, false},
	} {
		if got, err := policy.Allows(test.request); got != test.want || err != nil {
			t.Errorf("Allows(%v) = %v, %v; want %v", test.request, got, err, test.want)
		}
	}
	if _, err := policy.Allows(Request{Action: "sqs:SendMessage"}); err == nil {
		t.Error("an unknown operator was accepted")
	}
}
