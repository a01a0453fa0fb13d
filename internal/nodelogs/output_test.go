package nodelogs

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDecodeReadsWhatEncodeWrites(t *testing.T) {
	want := []Log{
		{Name: "kubelet.log", State: Present, Text: "first\n\n# ipamd.log present\n|piped\njoinwatch-end\n"},
		{Name: "ipamd.log", State: Absent},
		{Name: "units.txt", State: Unreadable},
	}
	for name, output := range map[string]string{
		"as printed":       Encode(want),
		"with CRLF":        strings.ReplaceAll(Encode(want), "\n", "\r\n"),
		"after a greeting": "Authorized use only\n" + Encode(want),
	} {
		got, err := Decode(output)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestDecodeRefusesBadOutput(t *testing.T) {
	good := Encode([]Log{{Name: "a.log", State: Present, Text: "line\n"}})
	for output, want := range map[string]string{
		"": "not that of joinwatch",
		"Step execution skipped due to unsatisfied preconditions":                                   "not that of joinwatch",
		good[:len(good)-20] + "--output truncated--":                                                "cut short",
		strings.Replace(good, "logs 1", "logs 2", 1):                                                `format "2"`,
		header + "\nnot base64\n" + footer:                                                          "corrupt",
		Encode(nil):                                                                                 "no log",
		Encode([]Log{{Name: "a/../../b", State: Present}}):                                          "unexpected heading",
		Encode([]Log{{Name: "a.log", State: "odd"}}):                                                "unexpected heading",
		Encode([]Log{{Name: "a.log", State: Present, Text: strings.Repeat("x", maxUnpackedBytes)}}): "more than 8 MB",
	} {
		if _, err := Decode(output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%.60q) = %v, want an error with %q", output, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode([]Log{{Name: "a.log", State: Present, Text: "line\n"}}))
	f.Fuzz(func(t *testing.T, output string) {
		logs, _ := Decode(output)
		for _, log := range logs {
			if strings.ContainsAny(log.Name, `/\`) {
				t.Errorf("the name %q is a path", log.Name)
			}
		}
	})
}

func TestDocumentTakesNoParameterAndFitsSystemsManager(t *testing.T) {
	content, err := Document()
	if err != nil {
		t.Fatal(err)
	}
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(content, &keys); err != nil {
		t.Fatal(err)
	}
	// Systems Manager pastes a value wherever it finds double braces.
	if _, ok := keys["parameters"]; ok || strings.Contains(string(content), "{{") {
		t.Error("the document takes a parameter")
	}
	if len(content) > 64_000 {
		t.Errorf("the document has %d bytes, over the limit of 64 KB", len(content))
	}
}
