package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

// goAPI lists what the module's importable packages export. It only parses them, so it need not compile the CDK.
func goAPI(t *testing.T) []string {
	t.Helper()
	var lines []string
	module := os.DirFS(repositoryRoot)
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		base := path.Base(name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (base == "internal" || base == "testdata" || name != "." && base[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join(repositoryRoot, name), nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, line := range exports(file) {
			lines = append(lines, "go "+path.Dir(name)+" "+line)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func exports(file *ast.File) []string {
	var lines []string
	ast.FileExports(file)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if receiver := typesOf(node.Recv); receiver == "" || ast.IsExported(strings.TrimPrefix(receiver, "*")) {
				lines = append(lines, strings.TrimPrefix(receiver+"."+node.Name.Name, ".")+"("+typesOf(node.Type.Params)+") ("+typesOf(node.Type.Results)+")")
			}
			return false
		case *ast.ValueSpec:
			for _, name := range node.Names {
				lines = append(lines, name.Name)
			}
		case *ast.TypeSpec:
			lines = append(lines, typeAndFields(node)...)
		}
		return true
	})
	return lines
}

func typeAndFields(spec *ast.TypeSpec) []string {
	name := spec.Name.Name
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return []string{name + " " + types.ExprString(spec.Type)}
	}
	lines := []string{name + " struct"}
	for _, field := range structure.Fields.List {
		if len(field.Names) == 0 {
			lines = append(lines, name+" embeds "+types.ExprString(field.Type))
		}
		for _, fieldName := range field.Names {
			lines = append(lines, name+"."+fieldName.Name+" "+types.ExprString(field.Type))
		}
	}
	return lines
}

// typesOf leaves out the names of parameters, which may change.
func typesOf(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var all []string
	for _, field := range list.List {
		for range max(len(field.Names), 1) {
			all = append(all, types.ExprString(field.Type))
		}
	}
	return strings.Join(all, ", ")
}
