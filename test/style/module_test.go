// Package style checks the module's source against the rules in docs/architecture.md.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

const modulePath = "github.com/fleet/fleet"

var module = os.DirFS("../..")

// filesWith returns the module's files that have one of the extensions, for every platform.
func filesWith(t *testing.T, extensions ...string) []string {
	t.Helper()
	var names []string
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || entry.Name() == "testdata" || name == "bin" || name == "dist" || name == "shared") {
			return fs.SkipDir
		}
		for _, extension := range extensions {
			if !entry.IsDir() && path.Ext(name) == extension {
				names = append(names, name)
			}
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found no %v files: %v", extensions, err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(module, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parse(t *testing.T, positions *token.FileSet, name, text string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// isWithin reports whether name is one of dirs, or lies below one.
func isWithin(name string, dirs ...string) bool {
	for _, dir := range dirs {
		if name == dir || strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}

func isProduct(name string) bool {
	return !isWithin(name, "test", "examples", "scripts") && !strings.HasSuffix(name, "_test.go")
}
