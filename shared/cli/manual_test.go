package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/joinwatch/joinwatch/shared/config"
)

const repositoryRoot = "../.."

func manualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func codeBlocks(page, language string) []string {
	var blocks []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// commandLines returns the arguments of each call of joinwatch in a script.
func commandLines(t *testing.T, script string) [][]string {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Errorf("%v in:\n%s", err, script)
		return nil
	}
	var lines [][]string
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && filepath.Base(call.Args[0].Lit()) == "joinwatch" {
			args, err := expand.Fields(nil, call.Args[1:]...)
			if err != nil {
				t.Errorf("%v in:\n%s", err, script)
			}
			lines = append(lines, args)
		}
		return true
	})
	return lines
}

// tryCommand checks that a command line is well formed, and runs it if it needs no account and no file of the reader's.
func tryCommand(t *testing.T, where string, args []string) (ran bool) {
	t.Helper()
	root := newRoot(newApp(nil, io.Discard, io.Discard))
	root.InitDefaultCompletionCmd(args...)
	command, rest, err := root.Find(args)
	if err == nil {
		command.InitDefaultHelpFlag()
		command.InitDefaultVersionFlag()
		err = command.ParseFlags(rest)
	}
	if err != nil {
		t.Errorf("%s: joinwatch %s: %v", where, strings.Join(args, " "), err)
		return false
	}
	operands := command.Flags().Args()
	isReaders := func(path string) bool { _, err := os.Stat(path); return err != nil }
	switch command.Name() {
	case "rules", "explain", "bash", "zsh", "joinwatch":
	case "rbac":
		if command.Flags().NFlag() > 0 {
			return false
		}
	case "replay":
		if slices.ContainsFunc(operands, func(path string) bool { return strings.Contains(path, "/") && isReaders(path) }) {
			return false
		}
	case "diagnose":
		if slices.ContainsFunc(operands, isReaders) {
			return false
		}
	default:
		return false
	}
	if command.Flags().Changed("config") {
		return false
	}
	var stderr strings.Builder
	if Run(t.Context(), args, strings.NewReader(""), io.Discard, &stderr) == exitCouldNotRun {
		t.Errorf("%s: joinwatch %s: %s", where, strings.Join(args, " "), &stderr)
	}
	return true
}

func TestTheManualsCommandsRun(t *testing.T) {
	t.Chdir(repositoryRoot)
	scripts := map[string][]string{}
	for path, page := range manualPages(t) {
		scripts[path] = codeBlocks(page, "sh")
	}
	for _, command := range newRoot(newApp(nil, io.Discard, io.Discard)).Commands() {
		if command.Example == "" {
			t.Errorf("%s --help has no example", command.Name())
		}
		scripts[command.Name()+" --help"] = []string{command.Example}
	}
	ran := 0
	for where, blocks := range scripts {
		for _, script := range blocks {
			for _, args := range commandLines(t, script) {
				if tryCommand(t, where, args) {
					ran++
				}
			}
		}
	}
	if ran < 10 {
		t.Errorf("only %d commands ran", ran)
	}
}

func TestTheREADMEShowsTheRealAlert(t *testing.T) {
	t.Chdir(repositoryRoot)
	printed := newOperator(t).expect("replay cni-iam", 0)
	for line := range strings.Lines(codeBlocks(manualPages(t)["README.md"], "text")[0]) {
		if !strings.Contains(printed, strings.TrimSuffix(strings.TrimSpace(line), "…")) {
			t.Errorf("the replay does not print %q", line)
		}
	}
}

func TestTheManualsConfigurationsParse(t *testing.T) {
	t.Chdir(repositoryRoot)
	pages := manualPages(t)
	examples := codeBlocks(pages["docs/configuration.md"]+pages["docs/deploying.md"]+pages["README.md"], "yaml")
	if len(examples) == 0 {
		t.Fatal("no example was found")
	}
	for _, example := range examples {
		if _, err := config.Parse([]byte(example)); err != nil {
			t.Errorf("%v in:\n%s", err, example)
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Chdir(repositoryRoot)
	for path, page := range manualPages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
