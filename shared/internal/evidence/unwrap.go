package evidence

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	minWrapWidth = 36 // no terminal or mail program wraps narrower
	// maxMessage and maxMessageLines stop a quote that never closes from swallowing a log.
	maxMessage      = 32 << 10
	maxMessageLines = 400
)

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
	`Cloud-init v|-- |NAME\b|No resources found|Exited with|ProviderName:|(?:Start|Stopp)(?:ing|ed) [A-Z])`)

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
		describedFields[key] != 0, isPowerShellField(text), openerPrefix().MatchString(trimmed[:min(len(trimmed), 32)]):
		return opener
	}
	return free
}

func isFence(text string) bool {
	return hasAnyPrefix(text, "```", "~~~") && !strings.Contains(text[3:], " ") && len(text) < 20
}

// wrapping is what a source shows of the width at which it was wrapped.
type wrapping struct {
	fullRows map[int32]int // how many lines of each width are the widest of their message, and run on
}

// measure gives each line its shape, and the width of the message that it may be part of.
func measure(lines []line) wrapping {
	for i := range lines {
		var h header
		if rest, ok := h.cutWrapper(head(strings.TrimLeft(lines[i].text, " \t"))); ok && !h.stamped() {
			h.cutWrapper(rest)
		}
		lines[i].shape = shapeOf(lines[i].text, &h)
	}
	w := wrapping{fullRows: map[int32]int{}}
	for start := 0; start < len(lines); {
		end, width := start+1, widthOf(lines[start].text)
		for ; end < len(lines) && lines[end].shape == free; end++ {
			width = max(width, widthOf(lines[end].text))
		}
		for i := start; i < end; i++ {
			lines[i].width = width
			if i+1 < end && widthOf(lines[i].text) == width && !startAlike(lines[i].text, lines[i+1].text) {
				w.fullRows[width]++
			}
		}
		start = end
	}
	return w
}

func widthOf(text string) int32 {
	return int32(utf8.RuneCountInString(text[:min(len(text), maxMessage)]))
}

// startAlike is true of a line that repeats, and of the lines of a list.
func startAlike(a, b string) bool {
	const length = 10
	a, b = strings.TrimSpace(a), strings.TrimSpace(b)
	return len(a) >= length && len(b) >= length && a[:length] == b[:length]
}

// unwrap joins the first line with those that are the rest of it, and returns how many it took.
func (w wrapping) unwrap(lines []line) (line, int) {
	first := lines[0]
	if len(lines) == 1 || first.shape == listed || lines[1].shape < opener {
		return first, 1
	}
	var text strings.Builder
	text.WriteString(first.text)
	n := 1
	for ; n < min(len(lines), maxMessageLines) && text.Len() < maxMessage; n++ {
		previous, next := lines[n-1], lines[n]
		if !w.runsOn(first, text.String(), previous, next) {
			break
		}
		if !w.brokeInWord(previous, next) {
			text.WriteByte(' ')
		}
		text.WriteString(next.text)
		first.repeats += next.repeats
	}
	first.text = text.String()
	return first, n
}

func (w wrapping) runsOn(first line, sofar string, previous, next line) bool {
	body := strings.TrimSpace(next.text)
	switch {
	case next.shape < opener || isPrompt(body):
		return false
	case first.shape == stamped && isOpenJSON(sofar):
		return !strings.HasPrefix(body, `{"`)
	case next.shape == opener:
		return w.isCutAtWidth(previous) && first.shape == stamped
	case continuesError(body), strings.HasPrefix(body, "* ") && strings.Contains(sofar, "occurred:"):
		return true
	case startAlike(previous.text, next.text):
		return w.isCutAtWidth(previous)
	case first.shape == stamped:
		return indentOf(next.text) > indentOf(first.text) || startsMidSentence(body) && !isShellError(body) ||
			endsMidSentence(previous.text) || w.isCutAtWidth(previous) || isFull(previous, body) && !endsSentence(previous.text)
	}
	return w.runsOnUnstamped(first, previous, next)
}

// runsOnUnstamped asks for more, because the lines of a script's output have nothing to part them.
func (w wrapping) runsOnUnstamped(first, previous, next line) bool {
	body := strings.TrimSpace(next.text)
	if _, key, _ := splitField(first.text); describedFields[key] != 0 && key != "Message" {
		return indentOf(next.text) == 0 && w.isCutAtWidth(previous)
	}
	if strings.Contains(strings.TrimSpace(first.text), "   ") && strings.Contains(body, "   ") {
		return false // columns
	}
	if indentOf(next.text) > indentOf(first.text) {
		return strings.HasPrefix(strings.TrimSpace(first.text), "Error") || endsMidSentence(previous.text) ||
			isFull(previous, body) && startsMidSentence(body)
	}
	return endsMidSentence(previous.text) || w.isCutAtWidth(previous) ||
		isFull(previous, body) && !isShellError(body) && (startsMidSentence(body) || first.shape == opener || endsInWord(previous.text) || hasOpenBracket(previous.text))
}

// isFull reports whether the next word would not have fitted on a line.
func isFull(l line, next string) bool {
	word, _, _ := strings.Cut(next, " ")
	return l.width >= minWrapWidth && widthOf(l.text)+1+widthOf(word) > l.width
}

// isCutAtWidth reports whether a line is as wide as others that run on: the mark of a terminal.
func (w wrapping) isCutAtWidth(l line) bool {
	width := widthOf(l.text)
	return width >= minWrapWidth && w.fullRows[width] > 1
}

// brokeInWord guesses whether a space was lost at a break. Phrases match either way; the guess
// only decides how a quotation reads and whether a name can be taken from it.
func (w wrapping) brokeInWord(previous, next line) bool {
	if widthOf(previous.text) != previous.width || continuesError(next.text) {
		return false
	}
	if w.isCutAtWidth(previous) {
		return true
	}
	end := previous.text[strings.LastIndexAny(previous.text, " \t")+1:]
	start, _, _ := strings.Cut(next.text, " ")
	if end == "" || start == "" {
		return true // the space is still there
	}
	last := end[len(end)-1]
	isName := strings.ContainsAny(end, "./-_") && endsInWord(end)
	isWord := len(start) > 1 && !strings.ContainsFunc(start, func(r rune) bool { return !unicode.IsLetter(r) })
	return last == '-' || last == '/' || start[0] == '.' || isDigit(last) && isDigit(start[0]) ||
		isName && !isWord && !strings.ContainsAny(start, `=({["`)
}

func startsMidSentence(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsLower(first) || unicode.IsDigit(first) || strings.ContainsRune(`"'({.,:;)]}\=`, first)
}

func endsMidSentence(text string) bool {
	text = strings.TrimRight(text, " \t")
	return text != "" && strings.IndexByte(`:,=(<\`, text[len(text)-1]) >= 0 && strings.Contains(strings.TrimSpace(text), " ")
}

func endsSentence(text string) bool {
	text = strings.TrimRight(text, " \t")
	return text != "" && strings.IndexByte(".!)}", text[len(text)-1]) >= 0
}

// endsInWord is true of prose that stops without punctuation.
func endsInWord(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text, " "))
	return unicode.IsLetter(last) || unicode.IsDigit(last)
}

func hasOpenBracket(text string) bool {
	return strings.LastIndexAny(text, "({[") > strings.LastIndexAny(text, ")}]") || hasOddQuotes(text)
}

var shellError = pattern(`^(?:/\S+: line \d+|curl: \(|bash: |sh: |error: |awk: )`)

func isShellError(text string) bool { return shellError().MatchString(head(text)) }

func isOpenJSON(text string) bool {
	text = strings.TrimSpace(text)
	return strings.Contains(head(text), `{"`) && jsonRecordAt(text) >= 0 && !strings.HasSuffix(text, "}")
}

// continuesError knows the later lines of an AWS SDK v1 error.
func continuesError(text string) bool {
	return hasAnyPrefix(strings.TrimLeft(text, " \t"), "caused by:", "Caused by:", "status code:", "request id:")
}

// continuesMessage is true of a line that has a wrapper's prefix and is still part of the message before.
func continuesMessage(body string) bool {
	return hasAnyPrefix(body, "\t", "  ", " >") || continuesError(body)
}
