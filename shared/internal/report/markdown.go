package report

import (
	"io"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/diagnosis"
)

// Markdown prints a diagnosis for a ticket.
func Markdown(w io.Writer, result diagnosis.Report) error {
	blocks := []string{"## " + escapeMarkdown(Headline(result))}
	if subject := Subject(result.Subject); subject != "" {
		blocks = append(blocks, escapeMarkdown(subject))
	}
	if ladder := (Terminal{}).ladder(result.Stage); ladder != "" {
		blocks = append(blocks, "`"+ladder+"`")
	}
	for _, row := range Rows(result) {
		blocks = append(blocks, "### "+escapeMarkdown(row.Label))
		blocks = append(blocks, markdownBlocks(row.Items)...)
	}
	_, err := io.WriteString(w, strings.Join(blocks, "\n\n")+"\n")
	return err
}

func markdownBlocks(items []Item) []string {
	var blocks []string
	for i, item := range items {
		switch item.Kind {
		case Quote:
			blocks = append(blocks, fenced("text", item.From+"  "+item.Text))
		case Command:
			if i > 0 && items[i-1].Kind == Command {
				continue
			}
			var script []string
			for j := i; j < len(items) && items[j].Kind == Command; j++ {
				script = append(script, items[j].Text)
			}
			blocks = append(blocks, fenced("sh", strings.Join(script, "\n")))
		case Link:
			blocks = append(blocks, "<"+strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20").Replace(item.Text)+">")
		default:
			blocks = append(blocks, escapeMarkdown(item.Text))
		}
	}
	return blocks
}

// fenced uses a fence longer than any run of backticks inside, so that nothing can close it early.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + text + "\n" + fence
}

// escapeMarkdown leaves no markup, link or mention. Trackers look for mentions after rendering, so
// a backslash is not enough there and a word joiner follows the at sign.
func escapeMarkdown(text string) string {
	text = markdownEscapes.Replace(strings.TrimSpace(text))
	if text != "" && strings.ContainsRune("-+=", rune(text[0])) {
		return `\` + text
	}
	return text
}

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "#", `\#`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "://", `\://`, "www.", `www\.`, "@", "@&#8288;",
)
