package style

import (
	"go/ast"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// declaredNames returns the names that a declaration gives. A method's is TYPE.NAME.
func declaredNames(declaration ast.Decl) (names []string) {
	switch declaration := declaration.(type) {
	case *ast.FuncDecl:
		if declaration.Recv == nil {
			return []string{declaration.Name.Name}
		}
		for node := range ast.Preorder(declaration.Recv.List[0].Type) {
			if receiver, isName := node.(*ast.Ident); isName {
				return []string{receiver.Name + "." + declaration.Name.Name}
			}
		}
	case *ast.GenDecl:
		for _, spec := range declaration.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				names = append(names, spec.Name.Name)
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					names = append(names, name.Name)
				}
			}
		}
	}
	return names
}

var exportedName = regexp.MustCompile(`^[A-Z]\w*(\.[A-Z]\w*)?$`)

func exportedBy(t *testing.T, dir string) (names []string) {
	t.Helper()
	for _, file := range filesWith(t, ".go") {
		if path.Dir(file) != dir || !isProduct(file) {
			continue
		}
		for _, declaration := range parse(t, token.NewFileSet(), file, read(t, file)).Decls {
			names = append(names, declaredNames(declaration)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !exportedName.MatchString(name) })
}

func TestTheDocumentedNamesExistAndCoverPackageFleet(t *testing.T) {
	sections := strings.Split(read(t, "docs/api.md"), "\n## ")[1:]
	if len(sections) != 5 {
		t.Fatalf("docs/api.md has %d sections, want one for each public package", len(sections))
	}
	for _, section := range sections {
		dir, text, _ := strings.Cut(section, "\n")
		exported := exportedBy(t, dir)
		listed := slices.DeleteFunc(strings.Split(text, "`"), func(word string) bool { return !exportedName.MatchString(word) })
		for _, name := range listed {
			if !slices.Contains(exported, name) {
				t.Errorf("docs/api.md lists %s.%s, which does not exist", dir, name)
			}
		}
		for _, name := range exported {
			if dir == "fleet" && !slices.Contains(listed, name) {
				t.Errorf("fleet.%s is not in docs/api.md", name)
			}
		}
	}
}
