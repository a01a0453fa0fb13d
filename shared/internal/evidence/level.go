package evidence

import "strings"

func levelNamed(name string) Level {
	switch strings.ToLower(name) {
	case "i", "info", "information", "debug", "trace", "normal", "notice", "ℹ", "✔":
		return Info
	case "w", "warn", "warning", "!":
		return Warning
	case "e", "error", "err", "failed", "✖":
		return Error
	case "f", "fatal", "panic", "dpanic", "critical":
		return Fatal
	}
	return UnknownLevel
}

// levelOfText finds a level among the first words: "[ERROR]", "util.py[WARNING]:", "fatal".
func levelOfText(text string) Level {
	isBoundary := func(r rune) bool { return r == ' ' || r == '\t' || r == '[' || r == ']' || r == ':' }
	count := 0
	for word := range strings.FieldsFuncSeq(text[:min(len(text), 64)], isBoundary) {
		isLabel := count == 0 || word == strings.ToUpper(word)
		if isLabel && len(word) > 1 && len(word) <= len("critical") && word != "Failed" && word != "failed" {
			if level := levelNamed(word); level != UnknownLevel {
				return level
			}
		}
		if count++; count == 3 {
			break
		}
	}
	return UnknownLevel
}
