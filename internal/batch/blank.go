package batch

import (
	"crypto/rand"
	"regexp"
	"strings"
)

// A blank is a place in a task's text that the host fills from a variable. Its
// marks are random, so that no value of the user's can be taken for one.
var (
	blankMark    = "x" + strings.ToLower(rand.Text()[:14])
	blankPattern = regexp.MustCompile(blankMark + `([A-Za-z_][A-Za-z0-9_]*?)` + blankMark)
	hostVariable = regexp.MustCompile(`\$\$|\$[A-Za-z_][A-Za-z0-9_]*|\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
)

func blank(variable string) string { return blankMark + variable + blankMark }

// openBlanks turns the blanks in single-quoted sh into its variables.
func openBlanks(quoted string) string { return blankPattern.ReplaceAllString(quoted, `'"$${$1}"'`) }

// env fills in NAME=VALUE, in which $NAME is the host's and $$ a dollar.
func (f *filler) env(template string) string {
	return f.fill(template, func(own string) string {
		return hostVariable.ReplaceAllStringFunc(own, func(found string) string {
			if found == "$$" {
				return "$"
			}
			return blank(strings.Trim(found, "${}"))
		})
	}, asIs)
}
