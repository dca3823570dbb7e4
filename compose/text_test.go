package compose

import (
	"fmt"
	"strings"
	"testing"
)

func TestLabelFollowsEveryFromAndNothingElse(t *testing.T) {
	for text, want := range map[dockerfile]dockerfile{
		"ARG V\nfrom a:$V as b\nFROM b":                 "ARG V\nfrom a:$V as b\n@\nFROM b\n@",
		"FROM \\\n# why\n a\nRUN x":                     "FROM \\\n# why\n a\n@\nRUN x",
		"FROM a\nRUN python -c '\\\nfrom x import y'":   "FROM a\n@\nRUN python -c '\\\nfrom x import y'",
		"FROM a\nRUN python <<E\nfrom x import y\nE":    "FROM a\nRUN python <<E\nfrom x import y\nE",
		"FROM a\nRUN b \\\n <<E\nfrom x import y\nE":    "FROM a\nRUN b \\\n <<E\nfrom x import y\nE",
		"FROM a\nRUN --mount=type=cache,target=/c make": "FROM a\nRUN --mount=type=cache,target=/c make",
	} {
		if got := strings.ReplaceAll(string(text.labelled("p")), "LABEL fleet.image=p", "@"); got != string(want) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAliasesCannotExhaustMemory(t *testing.T) {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, text := range []string{text, "a: &a [*a]"} {
		if _, err := parseYAML(text); err == nil {
			t.Errorf("no error for %.30q", text)
		}
	}
}
