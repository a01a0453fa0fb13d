package loose

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseYAML reads one document, or returns nil. A last line that was cut short is left out.
func ParseYAML(text string) *Value {
	for range 2 {
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) == nil && len(document.Content) == 1 {
			return fromYAML(document.Content[0], 0)
		}
		text = text[:max(strings.LastIndexByte(text, '\n'), 0)]
	}
	return nil
}

// fromYAML follows aliases only to scalars, so that a document cannot grow by repeating itself.
func fromYAML(node *yaml.Node, depth int) *Value {
	v := &Value{Line: max(node.Line-1, 0)}
	switch {
	case depth > maxDepth || node.Tag == "!!null":
	case node.Kind == yaml.ScalarNode:
		v.Kind, v.Text = Scalar, node.Value
	case node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode:
		v.Kind, v.Text = Scalar, node.Alias.Value
	case node.Kind == yaml.SequenceNode:
		v.Kind = List
		for _, item := range node.Content {
			v.Items = append(v.Items, fromYAML(item, depth+1))
		}
	case node.Kind == yaml.MappingNode:
		v.Kind = Object
		for i := 0; i+1 < len(node.Content); i += 2 {
			member := fromYAML(node.Content[i+1], depth+1)
			member.Key = node.Content[i].Value
			v.Items = append(v.Items, member)
		}
	}
	return v
}
