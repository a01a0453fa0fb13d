package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
	s, err := Load(folder)
	if err != nil {
		return nil, fmt.Errorf("scenario %s: %w", name, err)
	}
	return s, nil
}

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

// Load reads the scenario in a folder. Even the root is merged over the root, which changes nothing.
func Load(folder fs.FS) (*Scenario, error) {
	merged, err := inherit(folder, false)
	if err != nil {
		return nil, err
	}
	s, err := merged.decode()
	if err != nil {
		return nil, err
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	if err := s.readFiles(merged.folders); err != nil {
		return nil, err
	}
	return s, nil
}

// source is a scenario merged over those that it extends.
type source struct {
	document []byte
	// changes are kept apart, since merging would drop the nulls by which they remove things.
	changes json.RawMessage
	// folders are where to look for files, nearest first.
	folders []fs.FS
}

func inherit(folder fs.FS, isRoot bool) (source, error) {
	content, err := fs.ReadFile(folder, fileName)
	if err != nil {
		return source{}, err
	}
	patch, err := parseDocument(content)
	if err != nil {
		return source{}, fmt.Errorf("%s: %w", fileName, err)
	}
	var own struct {
		Extends string
		Changes json.RawMessage
	}
	if err := json.Unmarshal(patch, &own); err != nil || isRoot {
		return source{patch, own.Changes, []fs.FS{folder}}, err
	}
	parent := cmp.Or(own.Extends, root)
	if !slices.Contains(builtInNames(), parent) {
		return source{}, fmt.Errorf("extends: no built-in scenario %q%s", parent, hint(parent, builtInNames()))
	}
	merged, err := inherit(builtInFolder(parent), parent == root)
	if err != nil {
		return source{}, err
	}
	if merged.document, err = copyModels(merged.document, patch); err != nil {
		return source{}, err
	}
	if own.Changes != nil {
		merged.changes = own.Changes
	}
	merged.folders = slices.Insert(merged.folders, 0, folder)
	merged.document, err = jsonpatch.MergePatch(merged.document, patch)
	return merged, err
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
	for _, name := range slices.Sorted(maps.Keys(entries)) {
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
func (from source) decode() (*Scenario, error) {
	var s Scenario
	var raw struct{ Account json.RawMessage }
	var changes []struct{ Account json.RawMessage }
	if err := errors.Join(json.Unmarshal(from.document, &s), json.Unmarshal(from.document, &raw)); err != nil {
		return nil, err
	}
	if from.changes != nil {
		if err := json.Unmarshal(from.changes, &changes); err != nil {
			return nil, err
		}
	}
	account := raw.Account
	for i, change := range changes {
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
