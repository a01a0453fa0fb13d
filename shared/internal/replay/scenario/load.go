package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/joinwatch/joinwatch/events"
)

const (
	fileName = "scenario.yaml"
	// root is the scenario that all others extend, directly or not.
	root = "healthy"
)

// Summary introduces a built-in scenario.
type Summary struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// BuiltIn lists the built-in scenarios by name.
func BuiltIn() ([]Summary, error) {
	var summaries []Summary
	for _, name := range builtInNames() {
		content, err := fs.ReadFile(builtInFolder(name), fileName)
		if err != nil {
			return nil, err
		}
		summary := Summary{Name: name}
		if err := yaml.Unmarshal(content, &summary); err != nil {
			return nil, fmt.Errorf("scenario %s: %w", name, err)
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

// Open loads a built-in scenario by name, or else a folder or its scenario.yaml.
func Open(name string) (*Scenario, error) {
	folder, err := locate(name)
	if err != nil {
		return nil, err
	}
	s, err := load(folder, name == root)
	if err != nil {
		return nil, fmt.Errorf("scenario %s: %w", name, err)
	}
	return s, nil
}

// Load reads the scenario in a folder.
func Load(folder fs.FS) (*Scenario, error) { return load(folder, false) }

func locate(name string) (fs.FS, error) {
	if slices.Contains(builtInNames(), name) {
		return builtInFolder(name), nil
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q is neither a built-in scenario nor a folder%s", name, hint(name, builtInNames()))
	case err != nil:
		return nil, err
	case info.IsDir():
		return os.DirFS(name), nil
	case filepath.Base(name) == fileName:
		return os.DirFS(filepath.Dir(name)), nil
	default:
		return nil, fmt.Errorf("%s is a file; a scenario is a folder that holds a %s", name, fileName)
	}
}

func builtInNames() []string {
	// The pattern is valid, and the embedded files can always be read.
	names, _ := fs.Glob(events.Scenarios, "scenarios/*")
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, "scenarios/")
	}
	return names
}

func builtInFolder(name string) fs.FS {
	folder, _ := fs.Sub(events.Scenarios, "scenarios/"+name) // Fails only on an invalid path.
	return folder
}

func load(folder fs.FS, isRoot bool) (*Scenario, error) {
	document, folders, err := inherit(folder, isRoot)
	if err != nil {
		return nil, err
	}
	s, err := decode(document)
	if err != nil {
		return nil, err
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	if err := s.readFiles(folders); err != nil {
		return nil, err
	}
	return s, nil
}

// inherit merges a folder's document over those it extends. It also returns
// the folders in which to look for files, nearest first.
func inherit(folder fs.FS, isRoot bool) ([]byte, []fs.FS, error) {
	content, err := fs.ReadFile(folder, fileName)
	if err != nil {
		return nil, nil, err
	}
	patch, err := parseDocument(content)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", fileName, err)
	}
	if isRoot {
		return patch, []fs.FS{folder}, nil
	}
	var header struct{ Extends string }
	if err := json.Unmarshal(patch, &header); err != nil {
		return nil, nil, err
	}
	parent := cmp.Or(header.Extends, root)
	if !slices.Contains(builtInNames(), parent) {
		return nil, nil, fmt.Errorf("extends: no built-in scenario %q%s", parent, hint(parent, builtInNames()))
	}
	base, folders, err := inherit(builtInFolder(parent), parent == root)
	if err != nil {
		return nil, nil, err
	}
	if base, err = copyModels(base, patch); err != nil {
		return nil, nil, err
	}
	merged, err := jsonpatch.MergePatch(base, patch)
	return merged, append([]fs.FS{folder}, folders...), err
}

// modelled is the part of a document whose entries can be "like" another.
type modelled struct {
	Boots   map[string]json.RawMessage `json:"boots,omitempty"`
	Account struct {
		Groups map[string]json.RawMessage `json:"groups,omitempty"`
	} `json:"account"`
}

// copyModels gives base a copy of the model of each "like" entry in patch,
// under the entry's name, for patch to be merged over.
func copyModels(base, patch []byte) ([]byte, error) {
	var models, entries modelled
	if err := errors.Join(json.Unmarshal(base, &models), json.Unmarshal(patch, &entries)); err != nil {
		return nil, err
	}
	if err := errors.Join(
		replaceWithModels("boots", entries.Boots, models.Boots),
		replaceWithModels("account.groups", entries.Account.Groups, models.Account.Groups),
	); err != nil {
		return nil, err
	}
	copies, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(base, copies)
}

func replaceWithModels(path string, entries, models map[string]json.RawMessage) error {
	for _, name := range sortedKeys(entries) {
		var entry struct{ Like string }
		if err := json.Unmarshal(entries[name], &entry); err != nil {
			return err
		}
		if entry.Like == "" {
			delete(entries, name)
			continue
		}
		if err := refer(path+"."+name+".like", entry.Like, models); err != nil {
			return err
		}
		entries[name] = models[entry.Like]
	}
	return nil
}

// decode also applies each change to the account before it.
func decode(document []byte) (*Scenario, error) {
	var s Scenario
	var raw struct {
		Account json.RawMessage
		Changes []struct{ Account json.RawMessage }
	}
	if err := errors.Join(json.Unmarshal(document, &s), json.Unmarshal(document, &raw)); err != nil {
		return nil, err
	}
	account := raw.Account
	for i, change := range raw.Changes {
		if len(change.Account) == 0 || string(change.Account) == "null" {
			return nil, fmt.Errorf("changes[%d].account: say what changes", i)
		}
		var err error
		if account, err = jsonpatch.MergePatch(account, change.Account); err != nil {
			return nil, fmt.Errorf("changes[%d].account: %w", i, err)
		}
		s.Changes[i].Account = Account{}
		if err := json.Unmarshal(account, &s.Changes[i].Account); err != nil {
			return nil, fmt.Errorf("changes[%d].account: %w", i, err)
		}
	}
	return &s, nil
}

// Accounts returns every state of the account, in order.
func (s *Scenario) Accounts() []*Account {
	accounts := []*Account{&s.Account}
	for i := range s.Changes {
		accounts = append(accounts, &s.Changes[i].Account)
	}
	return accounts
}

func (s *Scenario) readFiles(folders []fs.FS) error {
	s.Scripts, s.UserData = map[string]Script{}, map[string]string{}
	for _, boot := range sortedKeys(s.Boots) {
		for _, name := range s.Boots[boot].scripts() {
			content, err := readNearest(folders, name)
			if err != nil {
				return fmt.Errorf("boots.%s: %w", boot, err)
			}
			if s.Scripts[name], err = parseScript(content); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	for _, account := range s.Accounts() {
		for _, group := range sortedKeys(account.Groups) {
			name := account.Groups[group].UserData
			if name == "" {
				continue
			}
			content, err := readNearest(folders, name)
			if err != nil {
				return fmt.Errorf("account.groups.%s.userData: %w", group, err)
			}
			if err := checkPlaceholders(content); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			s.UserData[name] = content
		}
	}
	return nil
}

func (b Boot) scripts() []string {
	names := slices.Clone(b.Console)
	for _, scripts := range b.Logs {
		names = append(names, scripts...)
	}
	for _, pod := range b.Pods {
		names = slices.Concat(names, pod.Logs, pod.Events)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func readNearest(folders []fs.FS, name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", fmt.Errorf("%q must be a path inside the scenario's folder", name)
	}
	for _, folder := range folders {
		content, err := fs.ReadFile(folder, name)
		if !errors.Is(err, fs.ErrNotExist) {
			return string(content), err
		}
	}
	return "", fmt.Errorf("no file %q in the scenario's folder or in those it extends", name)
}
