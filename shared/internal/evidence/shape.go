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

func isFence(text string) bool {
	return hasAnyPrefix(text, "```", "~~~") && !strings.ContainsAny(text[3:], ` "{`) && len(text) < 20
}
