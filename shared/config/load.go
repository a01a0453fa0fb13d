package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

// FromEnvironment reads the file named by JOINWATCH_CONFIG_FILE, or else the YAML held in
// JOINWATCH_CONFIG. With neither it returns the defaults.
func FromEnvironment() (*Config, error) {
	if path := os.Getenv(deployment.EnvConfigFile); path != "" {
		return Load(path)
	}
	config, err := Parse([]byte(os.Getenv(deployment.EnvConfig)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", deployment.EnvConfig, err)
	}
	return config, nil
}

// Load reads and checks a configuration file.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	config, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Parse reads and checks a configuration. Its error names each bad key and the reason.
func Parse(data []byte) (*Config, error) {
	root, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	config := blank()
	if root != nil {
		if err := checkShape(root, reflect.TypeFor[Config](), "", 0); err != nil {
			return nil, err
		}
		if err := root.Decode(config); err != nil {
			return nil, fmt.Errorf("not valid YAML: %w", err)
		}
	}
	config.complete()
	if err := config.validate(); err != nil {
		return nil, err
	}
	return config, nil
}

// onlyDocument refuses a second YAML document, whose settings would otherwise be lost in silence.
func onlyDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("not valid YAML: %w%s", err, pasteHint(data))
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; keep all settings in one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// pasteHint names the damage that copying and editors do, which is hard to see and which the parser's errors do not explain.
func pasteHint(data []byte) string {
	for i, line := range strings.Split(string(data), "\n") {
		switch line = strings.TrimLeft(line, " "); {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence: remove it", i+1)
		case strings.HasPrefix(line, "\t"):
			return fmt.Sprintf("; line %d is indented with a tab: use spaces", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a non-breaking space: use a plain one", i+1)
		}
	}
	return ""
}
