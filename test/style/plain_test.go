package style

import (
	"go/ast"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const longestLine = 140

// hidesAssignment reports whether the statement at the head of an if or a switch does more than name what is tested.
// It may declare what the condition reads, or keep an error.
func hidesAssignment(init ast.Stmt, condition ast.Expr) bool {
	if init == nil {
		return false
	}
	assignment, isAssignment := init.(*ast.AssignStmt)
	if !isAssignment {
		return true
	}
	if assignment.Tok == token.DEFINE {
		return len(assignment.Rhs) > 1 || condition != nil && !slices.ContainsFunc(assignment.Lhs, isReadBy(condition))
	}
	return slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		name, isName := target.(*ast.Ident)
		return !isName || name.Name != "err" && name.Name != "_"
	})
}

func isReadBy(condition ast.Expr) func(ast.Expr) bool {
	return func(variable ast.Expr) bool {
		for node := range ast.Preorder(condition) {
			if name, ok := node.(*ast.Ident); ok && name.Name == variable.(*ast.Ident).Name {
				return true
			}
		}
		return false
	}
}

func foldedHeads(file *ast.File) (found []token.Pos) {
	for node := range ast.Preorder(file) {
		switch head := node.(type) {
		case *ast.IfStmt:
			if hidesAssignment(head.Init, head.Cond) {
				found = append(found, head.Pos())
			}
		case *ast.SwitchStmt:
			if head.Init != nil {
				found = append(found, head.Pos())
			}
		}
	}
	return found
}

func TestWhatCountsAsFolded(t *testing.T) {
	for head, want := range map[string]int{
		"if err := f(); err != nil":      0,
		"if _, err = f(); err != nil":    0,
		"if v, ok := m[k]; ok":           0,
		"if r.over = true; !r.managed":   1,
		"if v, err = f(); err != nil":    1,
		"if a, b := f(), g(); a > b":     1,
		"if n := f(); other":             1,
		"if f(); done":                   1,
		"switch k, v, _ := cut(line); k": 1,
	} {
		file := parse(t, token.NewFileSet(), "example.go", "package p\nfunc _() { "+head+" {} }")
		if got := len(foldedHeads(file)); got != want {
			t.Errorf("%s: %d found, want %d", head, got, want)
		}
	}
}

func TestNoAssignmentIsHiddenInAnIf(t *testing.T) {
	for _, name := range filesWith(t, ".go") {
		positions := token.NewFileSet()
		for _, at := range foldedHeads(parse(t, positions, name, read(t, name))) {
			t.Errorf("%s: put the statement on a line of its own", positions.Position(at))
		}
	}
}

func TestTheProductsLinesFitAScreen(t *testing.T) {
	for _, name := range filesWith(t, ".go") {
		for i, line := range strings.Split(read(t, name), "\n") {
			if isProduct(name) && utf8.RuneCountInString(line) > longestLine {
				t.Errorf("%s:%d: longer than %d columns", name, i+1, longestLine)
			}
		}
	}
}

func TestThePublicPackagesStaySmall(t *testing.T) {
	const mostFiles = 25
	counts := map[string]int{}
	for _, name := range filesWith(t, ".go", ".sh") {
		counts[path.Dir(name)]++
	}
	for _, dir := range []string{"fleet", "remote"} {
		if counts[dir] == 0 || counts[dir] > mostFiles {
			t.Errorf("%s has %d files; a subject that it has gained gets a package", dir, counts[dir])
		}
	}
}
