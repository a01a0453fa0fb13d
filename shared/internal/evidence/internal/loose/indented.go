package loose

import "strings"

// ParseIndented reads what was YAML until it was edited or reindented, by indentation alone. It
// knows keys, dashes and values that run on, and no more of YAML than that.
func ParseIndented(text string) *Value {
	root := &Value{Kind: Object}
	r := indentedReader{open: []nesting{{value: root, indent: -1}}}
	for line := range strings.Lines(text) {
		r.read(strings.TrimRight(strings.ReplaceAll(line, "\t", "  "), " \n"))
		r.line++
	}
	r.endValue()
	return root
}

type indentedReader struct {
	open []nesting
	line int
	// last is the scalar being read, and parts are its lines.
	last  nesting
	parts []string
}

type nesting struct {
	value  *Value
	indent int
	isItem bool
}

func (r *indentedReader) read(line string) {
	text := strings.TrimLeft(line, " ")
	indent := len(line) - len(text)
	_, _, hasKey := cutKey(strings.TrimPrefix(text, "- "))
	switch {
	case text == "" || text[0] == '#':
		return
	case r.last.value != nil && (indent > r.last.indent && (!hasKey || r.inBlock()) || !hasKey && !strings.HasPrefix(text, "- ")):
		r.parts = append(r.parts, text)
		return
	}
	r.endValue()
	if rest, dashed := strings.CutPrefix(text, "- "); dashed {
		// A list may stand at the indentation of its key.
		r.closeWhile(func(n nesting) bool { return n.indent > indent || n.indent == indent && n.isItem })
		r.open[len(r.open)-1].value.Kind = List
		if !hasKey {
			r.add("", rest, nesting{indent: indent})
			return
		}
		r.add("", "", nesting{indent: indent, isItem: true})
		text = strings.TrimLeft(rest, " ")
		indent = len(line) - len(text)
	}
	if key, value, ok := cutKey(text); ok {
		r.closeWhile(func(n nesting) bool { return n.indent >= indent })
		r.add(key, value, nesting{indent: indent})
	}
}

// inBlock reports whether the value is one whose lines may look like keys.
func (r *indentedReader) inBlock() bool {
	return strings.Contains(r.parts[0], " ") || strings.ContainsAny(r.parts[0][:1], "|>")
}

func (r *indentedReader) closeWhile(closed func(nesting) bool) {
	for len(r.open) > maxDepth || len(r.open) > 1 && closed(r.open[len(r.open)-1]) {
		r.open = r.open[:len(r.open)-1]
	}
}

func (r *indentedReader) add(key, text string, n nesting) {
	n.value = &Value{Key: key, Kind: Object, Line: r.line}
	parent := r.open[len(r.open)-1].value
	parent.Items = append(parent.Items, n.value)
	if text == "" {
		r.open = append(r.open, n)
	} else {
		r.last, r.parts = n, []string{text}
	}
}

func (r *indentedReader) endValue() {
	if v := r.last.value; v != nil {
		v.Kind, v.Text = Scalar, strings.Trim(strings.TrimLeft(strings.Join(r.parts, " "), "|>- "), `"'`)
	}
	r.last = nesting{}
}

func cutKey(text string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(text+" ", ": ")
	return strings.Trim(key, `"'`), strings.TrimSpace(value), ok && key != "" && !strings.Contains(key, " ")
}
