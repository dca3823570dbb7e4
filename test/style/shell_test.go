package style

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// libraries are the packages whose sh other packages join with their own.
var libraries = []string{"internal/sh", "internal/apptainer", "internal/hostdir", "internal/hostconn", "internal/container", "gpuprobe"}

// storedByTheHelper are set in files that the helper writes, and that a script sources.
var storedByTheHelper = []string{"frozen", "task_umask"}

func TestLittleIsWrittenInSh(t *testing.T) {
	const mostLines = 2330
	lines := 0
	for _, name := range filesWith(t, ".sh", ".awk") {
		if isProduct(name) {
			lines += strings.Count(read(t, name), "\n")
		}
	}
	if lines > mostLines {
		t.Errorf("the product has %d lines of sh and awk; sh only collects, and Go decides", lines)
	}
}

// shellVariables returns the names that a script reads and those that it sets.
func shellVariables(t *testing.T, name, text string) (used, set []string) {
	t.Helper()
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(text), name)
	if err != nil {
		t.Fatal(err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			if node.Exp == nil { // else it allows for an unset one
				used = append(used, node.Param.Value)
			}
		case *syntax.Assign:
			set = append(set, node.Name.Value)
		case *syntax.WordIter:
			set = append(set, node.Name.Value)
		case *syntax.CallExpr:
			if len(node.Args) > 0 && node.Args[0].Lit() == "read" {
				for _, word := range node.Args {
					set = append(set, word.Lit())
				}
			}
		}
		return true
	})
	return used, set
}

var (
	// Names in capitals are the environment's.
	ownVariable = regexp.MustCompile(`^_?[a-z][a-z0-9_]*$`)
	setByGo     = regexp.MustCompile(`(?:Name: "|sh\.Flag\("|sh\.Seconds\(")(\w+)"|(\w+)=`)
)

// shellcheck sees each part of a script alone, so it cannot tell this.
func TestEveryVariableOfAScriptIsSet(t *testing.T) {
	usedBy, setIn := map[string][]string{}, map[string][]string{}
	for _, name := range filesWith(t, ".sh", ".go") {
		dir := path.Dir(name)
		switch {
		case !isProduct(name):
		case path.Ext(name) == ".sh":
			used, set := shellVariables(t, name, read(t, name))
			usedBy[name] = used
			setIn[dir] = append(setIn[dir], set...)
		default:
			for _, match := range setByGo.FindAllStringSubmatch(read(t, name), -1) {
				setIn[dir] = append(setIn[dir], match[1]+match[2])
			}
		}
	}
	for name, used := range usedBy {
		known := slices.Concat(storedByTheHelper, setIn[path.Dir(name)])
		for _, library := range libraries {
			known = slices.Concat(known, setIn[library])
		}
		for _, variable := range used {
			if ownVariable.MatchString(variable) && !slices.Contains(known, variable) {
				t.Errorf("%s reads $%s, which neither sh nor Go sets", name, variable)
			}
		}
	}
}
