package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// JSON prints a value as indented JSON.
func JSON[T any](w io.Writer, value T) error { return encode(w, value, "  ") }

// JSONLine prints a value as JSON on one line.
func JSONLine[T any](w io.Writer, value T) error { return encode(w, value, "") }

func encode[T any](w io.Writer, value T, indent string) error {
	var plain, escaped bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode JSON: %w", err)
	}
	// encoding/json lets DEL, the C1 controls and direction overrides through to the terminal.
	for _, r := range plain.String() {
		if r != '\n' && isActive(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	_, err := escaped.WriteTo(w)
	return err
}
