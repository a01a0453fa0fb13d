package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Script is what a program prints and when: a file of "SCHEDULE | TEXT" lines.
type Script []scriptLine

type scriptLine struct {
	when Schedule
	text string
}

func parseScript(content string) (Script, error) {
	var script Script
	for i, raw := range strings.Split(content, "\n") {
		raw = strings.TrimSuffix(raw, "\r")
		if strings.TrimSpace(raw) == "" || strings.HasPrefix(raw, "#") {
			continue
		}
		when, text, ok := strings.Cut(raw, "|")
		if !ok {
			return nil, fmt.Errorf(`line %d: want "TIME | TEXT", as in "40s | Started kubelet"`, i+1)
		}
		line := scriptLine{text: strings.TrimPrefix(text, " ")}
		err := line.when.UnmarshalText([]byte(when))
		if err == nil {
			err = checkPlaceholders(line.text)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		script = append(script, line)
	}
	return script, nil
}

// Line is one printing of a line of a script, with its placeholders unfilled.
type Line struct {
	At   time.Duration
	Text string
}

// Printed merges the named scripts into the lines that an instance of the
// given age has printed, oldest first.
func (s *Scenario) Printed(scripts []string, m *Milestones, age time.Duration) []Line {
	var lines []Line
	for _, name := range scripts {
		for _, line := range s.Scripts[name] {
			for _, at := range line.when.Times(m, age) {
				lines = append(lines, Line{At: at, Text: line.text})
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(a.At, b.At) })
	return lines
}

// Facts are the values of the {{placeholders}} in scripts and user data.
type Facts struct {
	Time   time.Time
	Uptime time.Duration

	Account, Region                   string
	Cluster, Endpoint, CA, Group      string
	Role                              string
	Instance, Node, IP, ENI           string
	Zone, Subnet, Image, InstanceType string
}

func (f *Facts) lookup(name string) (string, bool) {
	switch name {
	case "time":
		return f.Time.UTC().Format("2006-01-02T15:04:05.000Z"), true
	case "klog":
		return f.Time.UTC().Format("0102 15:04:05.000000"), true
	case "journal":
		return f.Time.UTC().Format("2006-01-02T15:04:05-0700 ") + f.Node, true
	case "uptime":
		return fmt.Sprintf("[%12.6f]", f.Uptime.Seconds()), true
	}
	value, ok := map[string]string{
		"account": f.Account, "region": f.Region,
		"cluster": f.Cluster, "endpoint": f.Endpoint, "ca": f.CA, "group": f.Group, "role": f.Role,
		"instance": f.Instance, "node": f.Node, "ip": f.IP, "eni": f.ENI,
		"zone": f.Zone, "subnet": f.Subnet, "image": f.Image, "type": f.InstanceType,
	}[name]
	return value, ok
}

// Fill replaces the placeholders in text.
func (f *Facts) Fill(text string) string { return replacePlaceholders(text, f.lookup) }

// replacePlaceholders leaves alone any braces whose content lookup rejects.
func replacePlaceholders(text string, lookup func(string) (string, bool)) string {
	var out strings.Builder
	for {
		before, after, opened := strings.Cut(text, "{{")
		out.WriteString(before)
		if !opened {
			return out.String()
		}
		name, rest, closed := strings.Cut(after, "}}")
		if value, ok := lookup(name); closed && ok {
			out.WriteString(value)
			text = rest
		} else {
			out.WriteString("{{")
			text = after
		}
	}
}

// checkPlaceholders rejects lower-case words in braces that name no fact. Other
// braces, such as {{SessionName}} or those in a Go value, are ordinary text.
func checkPlaceholders(text string) error {
	var err error
	replacePlaceholders(text, func(name string) (string, bool) {
		isWord := name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz") == ""
		if _, known := new(Facts).lookup(name); isWord && !known {
			err = fmt.Errorf("unknown placeholder {{%s}}", name)
		}
		return "", false
	})
	return err
}
