package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
)

// readFiles reads the scripts and user data that the scenario names.
func (s *Scenario) readFiles(folders []fs.FS) error {
	s.Scripts, s.UserData = map[string]Script{}, map[string]string{}
	for _, boot := range slices.Sorted(maps.Keys(s.Boots)) {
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
		for _, group := range slices.Sorted(maps.Keys(account.Groups)) {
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
