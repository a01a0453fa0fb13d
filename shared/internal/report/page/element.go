package page

import (
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/joinwatch/joinwatch/shared/internal/report"
)

// The page is built as a tree, where text can only ever be a text node. html/template would be as
// safe, but its reflection stops the linker from dropping the unused parts of the AWS SDK.

func element(tag atom.Atom, class string, children ...*html.Node) *html.Node {
	node := &html.Node{Type: html.ElementNode, DataAtom: tag, Data: tag.String()}
	if class != "" {
		with(node, "class", class)
	}
	for _, child := range children {
		if child != nil {
			node.AppendChild(child)
		}
	}
	return node
}

func with(node *html.Node, attribute, value string) *html.Node {
	node.Attr = append(node.Attr, html.Attribute{Key: attribute, Val: value})
	return node
}

func textElement(tag atom.Atom, class, text string) *html.Node {
	return element(tag, class, &html.Node{Type: html.TextNode, Data: report.Lines(text)})
}

func section(title string, children ...*html.Node) *html.Node {
	return element(atom.Section, "", append([]*html.Node{textElement(atom.H2, "", title)}, children...)...)
}
