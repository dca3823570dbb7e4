//go:build linux

package environment

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// jobsCode is Python for the top of the running job's copy of the code.
const jobsCode = `__import__("os").environ.get("FLEET_CODE", "/nonexistent")`

// redirectEditables makes the packages that were installed as editable from source come from each job's own code.
// Build tools name their folder in a .pth file, or in a small module that one imports.
func redirectEditables(prefix, source string) error {
	for _, python := range filesIn(path.Join(prefix, "lib"), "") {
		site := path.Join(python, "site-packages")
		for _, file := range slices.Concat(filesIn(site, ".pth"), filesIn(site, ".py")) {
			text, err := os.ReadFile(file)
			if err != nil || !strings.Contains(string(text), source) {
				continue
			}
			if err := replaceFile(file, redirect(string(text), source)); err != nil {
				return err
			}
		}
	}
	return nil
}

func redirect(text, source string) string {
	inLiterals := strings.NewReplacer(`'`+source, jobsCode+` + '`, `"`+source, jobsCode+` + "`)
	var redirected strings.Builder
	for line := range strings.Lines(text) {
		if below, isFolder := strings.CutPrefix(line, source); isFolder {
			line = "import sys; sys.path.append(" + jobsCode + " + " + strconv.Quote(strings.TrimSpace(below)) + ")\n"
		}
		redirected.WriteString(inLiterals.Replace(line))
	}
	return redirected.String()
}
