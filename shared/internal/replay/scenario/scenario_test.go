package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func folder(document string, files ...string) fstest.MapFS {
	fsys := fstest.MapFS{fileName: {Data: []byte(document)}}
	for pair := range slices.Chunk(files, 2) {
		fsys[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return fsys
}

func TestBuiltInScenariosLoad(t *testing.T) {
	summaries, err := BuiltIn()
	if err != nil || len(summaries) == 0 {
		t.Fatalf("BuiltIn() = %v, %v", summaries, err)
	}
	for _, summary := range summaries {
		if _, err := Open(summary.Name); err != nil || summary.Description == "" {
			t.Errorf("%s: description %q, error %v", summary.Name, summary.Description, err)
		}
	}
}

func TestScenarioStatesOnlyTheDifference(t *testing.T) {
	s, err := Load(folder(`
launches: {existing: null, new: {boot: stuck}}
boots:
  stuck: {like: linux, milestones: {registered: never}, logs: {ipamd.log: null}}
account:
  subnets: {subnet-0a11000000000000a: {availableIpAddressCount: 5}}
changes:
  - {at: 2m, account: {subnets: {subnet-0a11000000000000a: {AvailableIpAddressCount: 0}}}}
  - {at: 3m, account: {natGateways: null}}
`))
	if err != nil {
		t.Fatal(err)
	}
	if len(s.Launches) != 1 || s.Launches["new"].Count != 3 {
		t.Errorf("launches = %+v, want only the three new instances", s.Launches)
	}
	stuck, linux := s.Boots["stuck"], s.Boots["linux"]
	if m := &stuck.Milestones; m.Resolve(m.Ready) != Never || m.Resolve(m.Kubelet) != 21*time.Second {
		t.Errorf("a node that never registers has milestones %+v", m)
	}
	if stuck.Logs["ipamd.log"] != nil || stuck.Logs["kubelet.log"] == nil || linux.Logs["ipamd.log"] == nil {
		t.Errorf("logs: stuck has %v and its model %v", stuck.Logs, linux.Logs)
	}
	if len(s.AccountAt(2*time.Minute).NATGateways) != 1 || len(s.AccountAt(3*time.Minute).NATGateways) != 0 {
		t.Error("a change did not remove the NAT gateway at its time")
	}
	for offset, want := range map[time.Duration]int32{time.Minute: 5, 2 * time.Minute: 0} {
		subnet := s.AccountAt(offset).Subnets["subnet-0a11000000000000a"]
		if *subnet.AvailableIpAddressCount != want || *subnet.AvailabilityZone != "us-east-1a" {
			t.Errorf("at %s: %d addresses in %s, want %d in us-east-1a", offset, *subnet.AvailableIpAddressCount, *subnet.AvailabilityZone, want)
		}
	}
}

func TestLinesAppearAtTheirTime(t *testing.T) {
	s, err := Load(folder("boots: {linux: {console: [a.log], milestones: {ready: never}}}", "a.log",
		"# A comment\r\nregistered | joined {{node}} {{Other}}\r\n10s every 5s until kubelet | waiting\nready-1s | never printed\n"))
	if err != nil {
		t.Fatal(err)
	}
	boot := s.Boots["linux"]
	var got []string
	for _, line := range s.Printed(boot.Console, &boot.Milestones, time.Hour) {
		got = append(got, line.At.String()+" "+(&Facts{Node: "n1"}).Fill(line.Text))
	}
	if want := []string{"10s waiting", "15s waiting", "20s waiting", "23s joined n1 {{Other}}"}; !slices.Equal(got, want) {
		t.Errorf("printed %q, want %q", got, want)
	}
	if early := s.Printed(boot.Console, &boot.Milestones, 12*time.Second); len(early) != 1 {
		t.Errorf("after 12s printed %v, want one line", early)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	const ownLog = "boots: {linux: {console: [a.log]}}"
	tests := []struct{ document, log, want string }{
		{"", "", "the file is empty"},
		{"[]", "", "the top level: want keys and values"},
		{"runFor: 5m\nrunFor: 6m", "", "already set"},
		{"launchs: {}", "", `launchs: unknown key; did you mean "launches"?`},
		{"expect: cni-iam-permission-missing", "", "expect: unknown key"},
		{"runFor: 20", "", `runFor: "20" is not a duration`},
		{"runFor: 9999h", "", "runFor: must be"},
		{"extends: cni-aim", "", `did you mean "cni-iam"?`},
		{"launches: {new: {count: many}}", "", "launches.new.count: want a whole number"},
		{"launches: {new: {count: 0}}", "", "launches.new.count: must be"},
		{"launches: {new: {count: 9000, every: 1s}}", "", "the limit is 50000"},
		{"launches: {new: {group: generl}}", "", `launches.new.group: "generl" is not defined; did you mean "general"?`},
		{"launches: {new: {ends: explosion, lasts: 1m}}", "", "choose from scale-in, spot-reclaim, warm-pool"},
		{"launches: {new: {at: 2h}}", "", "raise runFor"},
		{"launches: {new: {reuses: existing}}", "", "warm pool"},
		{"boots: {b: {like: linx}}", "", `boots.b.like: "linx" is not defined`},
		{"boots: {b: {ssm: never}}", "", "boots.b.milestones: give all of"},
		{"boots: {linux: {milestones: {kubelet: ready}}}", "", "only from an earlier milestone"},
		{"boots: {linux: {milestones: {ready: 1s}}}", "", "before it has registered"},
		{"boots: {linux: {ssm: soon}}", "", `boots.linux.ssm: "soon" is not a time`},
		{"boots: {linux: {console: [gone.log]}}", "", `no file "gone.log"`},
		{"boots: {linux: {console: [../a.log]}}", "", "inside the scenario's folder"},
		{"account: {id: 111122223333}", "", "account.id: want text"},
		{"account: {subnets: {subnet-0a11000000000000a: null}}", "", "account.groups.general.subnets"},
		{"account: {subnets: {s: {VpcId: v}}}", "", "needs an IPv4 CidrBlock"},
		{"account: {clusters: {prod: {objects: {configmap/aws-auth: {}}}}}", "", `did you mean "configmaps"?`},
		{"changes: [{at: 1m}]", "", "changes[0].account: say what changes"},
		{"changes: [{at: 2m, account: {}}, {at: 1m, account: {}}]", "", "in order of time"},
		{ownLog, "ok\n", `a.log: line 1: want "TIME | TEXT"`},
		{ownLog, "\n5s every 0s | x\n", "a.log: line 2: nothing may repeat"},
		{ownLog, "5s | {{hostname}}\n", "unknown placeholder {{hostname}}"},
	}
	for _, test := range tests {
		if _, err := Load(folder(test.document, "a.log", test.log)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("Load(%q, %q) = %v, want an error with %q", test.document, test.log, err, test.want)
		}
	}
}

func TestOpenTakesNamesAndFolders(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, fileName), []byte("runFor: 7m"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, filepath.Join(dir, fileName)} {
		if s, err := Open(path); err != nil || s.RunFor.Duration != 7*time.Minute {
			t.Errorf("Open(%q) failed: %v", path, err)
		}
	}
	if _, err := Open("helthy"); err == nil || !strings.Contains(err.Error(), `did you mean "healthy"?`) {
		t.Errorf("Open(helthy) = %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("boots: {linux: {console: [a.log]}}\nchanges: [{at: 1s, account: {groups: null}}]", "ready-1s every 2s until 1m | {{node}}")
	f.Fuzz(func(t *testing.T, document, log string) {
		if s, err := Load(folder(document, "a.log", log)); (s == nil) == (err == nil) {
			t.Errorf("Load returned %v and %v", s, err)
		}
	})
}
