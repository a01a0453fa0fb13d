package scenario

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/joinwatch/joinwatch/shared/internal/suggest"
)

// parseDocument turns a scenario.yaml into a JSON merge patch. It checks the
// patch by itself, so that an error gives the path as the author wrote it, and
// respells keys one way, because the AWS CLI's capitals differ by service.
func parseDocument(content []byte) ([]byte, error) {
	document, err := yaml.YAMLToJSONStrict(content)
	if err != nil {
		return nil, err
	}
	if string(document) == "null" {
		return nil, errors.New("the file is empty")
	}
	return conform(document, reflect.TypeFor[Scenario](), "")
}

func conform(value json.RawMessage, t reflect.Type, path string) (json.RawMessage, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case string(value) == "null" || t == reflect.TypeFor[json.RawMessage]():
		return value, nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return conformText(value, t, path)
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return conformMapping(value, t, path)
	case t.Kind() == reflect.Slice:
		return conformList(value, t, path)
	}
	if json.Unmarshal(value, reflect.New(t).Interface()) != nil {
		want := map[reflect.Kind]string{reflect.String: "text (put it in quotes)", reflect.Bool: "true or false"}[t.Kind()]
		return nil, fmt.Errorf("%s: want %s, not %s", path, cmp.Or(want, "a whole number"), value)
	}
	return value, nil
}

func conformText(value json.RawMessage, t reflect.Type, path string) (json.RawMessage, error) {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	target, _ := reflect.TypeAssert[encoding.TextUnmarshaler](reflect.New(t))
	if err := target.UnmarshalText([]byte(text)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return json.Marshal(text)
}

func conformList(value json.RawMessage, t reflect.Type, path string) (json.RawMessage, error) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return nil, fmt.Errorf("%s: want a list", path)
	}
	for i, item := range items {
		var err error
		if items[i], err = conform(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

func conformMapping(value json.RawMessage, t reflect.Type, path string) (json.RawMessage, error) {
	var entries map[string]json.RawMessage
	if json.Unmarshal(value, &entries) != nil {
		return nil, fmt.Errorf("%s: want keys and values", cmp.Or(path, "the top level"))
	}
	conformed := make(map[string]json.RawMessage, len(entries))
	for _, written := range slices.Sorted(maps.Keys(entries)) {
		entryPath := strings.TrimPrefix(path+"."+written, ".")
		key, entryType, err := entryOf(t, written)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entryPath, err)
		}
		if _, repeated := conformed[key]; repeated {
			return nil, fmt.Errorf("%s: given twice", entryPath)
		}
		if conformed[key], err = conform(entries[written], entryType, entryPath); err != nil {
			return nil, err
		}
	}
	return json.Marshal(conformed)
}

// entryOf returns the proper spelling and the type of a key of a struct or map.
func entryOf(t reflect.Type, written string) (string, reflect.Type, error) {
	if t.Kind() == reflect.Map {
		return written, t.Elem(), nil
	}
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		key := cmp.Or(field.Tag.Get("json"), field.Name)
		if !field.IsExported() || field.Anonymous || key == "-" {
			continue
		}
		if strings.EqualFold(key, written) {
			return key, field.Type, nil
		}
		keys = append(keys, key)
	}
	return "", nil, fmt.Errorf("unknown key%s", hint(written, keys))
}

// hint returns the end of an error message about an unknown name.
func hint(name string, known []string) string {
	const longestList = 12
	if nearest := suggest.Hint(name, known); nearest != "" || len(known) == 0 || len(known) > longestList {
		return nearest
	}
	return "; choose from " + strings.Join(known, ", ")
}
