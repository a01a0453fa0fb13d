package evidence

import "strings"

// shape says how a line stands to the one before it.
type shape uint8

const (
	blank   shape = iota
	listed        // a row of a table that has no message to run on
	stamped       // it starts with a log header, or is an event or a condition
	opener        // it has no header, yet plainly starts something: a prompt, a field, "Error:"
	free          // it may be the rest of the line before
)

var openerPrefix = pattern(`^(?:Error(?: from server)?[:( ]|Warning:|\[[ A-Za-z-]{2,24}\] |\++ |module\.|aws_\w+\.|See '|` +
	`(?i:debug|info|warn|error|fatal)\s+\S+\.go:\d|Cloud-init v|-- |NAME\b|No resources found|Exited with|ProviderName:|(?:Start|Stopp)(?:ing|ed) [A-Z])`)

func shapeOf(text string, h *header) shape {
	trimmed := strings.TrimSpace(text)
	_, key, _ := splitField(text)
	switch {
	case trimmed == "" || isFence(trimmed):
		return blank
	case h.row > conditionRow, len(trimmed) > 3 && strings.Trim(trimmed, "-= \t") == "":
		return listed
	case h.stamped():
		return stamped
	case isPrompt(trimmed), opensJSON(trimmed), opensYAML(trimmed), opensUserData(trimmed), isAWSAuthRow(trimmed),
		describedFields[key] != 0, isPowerShellField(text), isCSVHeading(text), openerPrefix().MatchString(trimmed[:min(len(trimmed), 48)]):
		return opener
	}
	return free
}

func giveShapes(lines []line) {
	var timed, inQuotes bool // of the message so far
	for i := range lines {
		l := &lines[i]
		var h header
		if rest, ok := h.cutWrapper(head(strings.TrimLeft(l.text, " \t"))); ok && !h.stamped() {
			h.cutWrapper(rest)
		}
		l.shape = shapeOf(l.text, &h)
		// Wrapping can put half a header, or a time that a message quotes, at the start of a line.
		if l.shape == stamped && i > 0 && l.text[0] != '[' {
			isHalf := timed && h.isClipped() && widthOf(l.text) <= widthOf(lines[i-1].text)
			if isHalf || inQuotes && h.format == dated && hasOddQuotes(l.text) {
				l.shape = free
			}
		}
		if l.shape != free {
			timed, inQuotes = !h.inner.IsZero() && h.format <= dated, false
		}
		inQuotes = inQuotes != hasOddQuotes(l.text)
	}
}

func isFence(text string) bool {
	return hasAnyPrefix(text, "```", "~~~") && !strings.ContainsAny(text[3:], ` "{`) && len(text) < 20
}
