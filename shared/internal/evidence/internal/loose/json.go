package loose

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// ParseJSON reads the value at the start of text and returns the rest. Text that starts with a key
// is read as an object that has lost its opening brace. It never fails: the end of the text closes
// whatever is open, and comments, ellipses and stray punctuation are skipped.
func ParseJSON(text string) (value *Value, rest string) {
	p := jsonParser{text: text}
	p.skipFiller()
	if p.peek() == '{' || p.peek() == '[' {
		value = p.value(0, false)
		return value, text[p.at:]
	}
	value = &Value{Kind: Object}
	for p.more() {
		p.members(value, 0)
	}
	return value, text[p.at:]
}

// maxValues bounds the memory of one call. What is left over is returned, to be read as a fragment.
const maxValues = 50_000

type jsonParser struct {
	values int
	text   string
	at     int
	line   int
}

func (p *jsonParser) more() bool { return p.at < len(p.text) && p.values < maxValues }

func (p *jsonParser) peek() byte {
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return 0
}

func (p *jsonParser) skipFiller() {
	for p.at < len(p.text) {
		switch rest := p.text[p.at:]; {
		case rest[0] == '\n':
			p.line++
			p.at++
		case rest[0] <= ' ' || rest[0] == ',' || rest[0] == '.' || rest[0] >= utf8.RuneSelf:
			p.at++
		case rest[0] == '#' || strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			p.at += len(comment)
		case strings.HasPrefix(rest, "/*"):
			comment, _, _ := strings.Cut(rest, "*/")
			p.line += strings.Count(comment, "\n")
			p.at = min(p.at+len(comment)+len("*/"), len(p.text))
		default:
			return
		}
	}
}

func (p *jsonParser) value(depth int, inObject bool) *Value {
	v := &Value{Line: p.line}
	p.values++
	switch c := p.peek(); {
	case depth > maxDepth:
		p.at = len(p.text)
	case c == '{':
		p.at++
		v.Kind = Object
		p.members(v, depth)
	case c == '[':
		p.at++
		v.Kind = List
		p.items(v, depth)
	case c == '"' || c == '\'':
		v.Kind, v.Text = Scalar, p.quoted(func(rest string) bool { return endsValue(rest, inObject) })
	default:
		if word := p.bare(",]}\n"); word != "null" && word != "None" {
			v.Kind, v.Text = Scalar, word
		}
	}
	return v
}

func (p *jsonParser) members(object *Value, depth int) {
	for p.skipFiller(); p.more(); p.skipFiller() {
		var key string
		switch p.peek() {
		case '}', ']':
			p.at++
			return
		case '{', '[':
			object.Items = append(object.Items, p.value(depth+1, true))
			continue
		case '"', '\'':
			key = p.quoted(func(string) bool { return true })
		default:
			key = p.bare(":,]}\n")
		}
		if p.skipFiller(); p.peek() != ':' {
			continue
		}
		p.at++
		p.skipFiller()
		member := p.value(depth+1, true)
		member.Key = key
		object.Items = append(object.Items, member)
	}
}

func (p *jsonParser) items(list *Value, depth int) {
	for p.skipFiller(); p.more(); p.skipFiller() {
		if c := p.peek(); c == ']' || c == '}' {
			p.at++
			return
		}
		list.Items = append(list.Items, p.value(depth+1, false))
	}
}

func (p *jsonParser) bare(ends string) string {
	rest := p.text[p.at:]
	if end := strings.IndexAny(rest, ends); end >= 0 {
		rest = rest[:end]
	}
	p.at += len(rest)
	return strings.TrimSpace(rest)
}

// quoted reads up to the first unescaped quote that ends accepts.
func (p *jsonParser) quoted(ends func(rest string) bool) string {
	quote := p.text[p.at]
	start := p.at + 1
	end := start
	for ; end < len(p.text); end++ {
		if c := p.text[end]; c == '\\' {
			end++
		} else if c == quote && ends(p.text[end+1:]) {
			break
		}
	}
	end = min(end, len(p.text))
	p.at = min(end+1, len(p.text))
	p.line += strings.Count(p.text[start:end], "\n")
	return unescape(p.text[start:end])
}

// endsValue tells a closing quote from one that lost its backslash to a web page, by what follows.
func endsValue(rest string, inObject bool) bool {
	rest = strings.TrimLeft(rest, " \t")
	if rest == "" || strings.IndexByte("}]\n#", rest[0]) >= 0 || strings.HasPrefix(rest, "//") {
		return true
	}
	if rest[0] != ',' {
		return false
	}
	rest = strings.TrimLeft(rest[1:], " \t")
	if !inObject || rest == "" || strings.IndexByte("\"'}\n.#/", rest[0]) >= 0 {
		return true
	}
	word, _, _ := strings.Cut(rest[:min(len(rest), 40)], " ")
	return strings.Contains(word, ":")
}

func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for text != "" {
		before, after, found := strings.Cut(text, `\`)
		plain = append(plain, before...)
		if !found || after == "" {
			break
		}
		letter, _, rest, err := strconv.UnquoteChar(text[len(before):], '"')
		switch {
		case err == nil:
			plain, text = utf8.AppendRune(plain, letter), rest
		case after[0] == '/' || after[0] == '\'':
			text = after
		default:
			plain, text = append(plain, '\\'), after
		}
	}
	return string(plain)
}
