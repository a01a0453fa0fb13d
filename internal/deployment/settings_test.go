package deployment

import (
	"strings"
	"testing"
)

func TestAVPCWithoutACheckFunctionUsesTheCommonQueue(t *testing.T) {
	env := map[string]string{EnvCheckQueue: "common", EnvVPCCheckQueues: `{"vpc-1":"private"}`}
	settings, err := ReadSettings(func(name string) string { return env[name] }, EnvCheckQueue)
	if err != nil {
		t.Fatal(err)
	}
	for vpc, want := range map[string]string{"vpc-1": "private", "vpc-2": "common", "": "common"} {
		if got := settings.CheckQueueFor(vpc); got != want {
			t.Errorf("CheckQueueFor(%q) = %q, want %q", vpc, got, want)
		}
	}
}

func TestEveryBadSettingIsNamed(t *testing.T) {
	env := map[string]string{EnvVPCCheckQueues: "vpc-1=private"}
	_, err := ReadSettings(func(name string) string { return env[name] }, EnvTable, EnvBucket)
	for _, name := range []string{EnvTable, EnvBucket, EnvVPCCheckQueues} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("the error %v does not name %s", err, name)
		}
	}
}
