//go:build unix

package batch

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestAValueIsPlainTextInAndAfterAHereDocument(t *testing.T) {
	for template, want := range map[string]string{
		"cat <<END\nit's {v} \"{v}\"\nEND\nprintf %s {v}":                 "it's V \"V\"\nV",
		"cat <<'END' # it's\nit's {v} $(\nEND\nprintf %s '{v}'":           "it's V $(\nV",
		"cat <<- \\END\n\t{v}\n\tEND":                                     "V\n",
		"cat <<A; cat <<\"B\"\n{v}\nA\n{v}\nB\nprintf %s {v}":             "V\nV\nV",
		"cat <<END\n$(printf '<%s>' {v})\nEND":                            "<V>\n",
		"x=$(cat <<'END'\n{v}.\nEND\n)\nprintf %s \"$x\" {v}":             "V.V",
		"echo $((1<<2)) '<<A' \\<\\<B\nprintf %s {v}":                     "4 <<A <<B\nV",
		"printf %s {v} \"a\nb\" - <<END \"c\n{v}\"\nunread {v}\nEND\n:":   "Va\nb-c\nV",
		"cat <<'END'\nEND{v}.\n END\nEND\nprintf %s {v} # not <<'HERE'\n": "ENDV.\n END\nV",
	} {
		for _, value := range []string{"a cat", "it's \"$(echo x)\" `echo y` \\ $HOME *", "two\nlines", "plain", ""} {
			for _, shell := range []string{"sh", "bash"} {
				fill := filler{values: map[string]string{"v": value}}
				command := fill.shell(template)
				got, err := exec.Command(shell, "-c", command).CombinedOutput()
				if fill.err != nil || err != nil || string(got) != strings.ReplaceAll(want, "V", value) {
					t.Errorf("%s runs\n%s\nand gives %q, %v, %v", shell, command, got, err, fill.err)
				}
			}
		}
	}
}

func TestAValueThatWouldEndAHereDocumentIsRefused(t *testing.T) {
	for template, value := range map[string]string{
		"cat <<END\n{v}\nrm x\nEND":       "END",
		"cat <<'END'\n{v}\nEND":           "a\nEND\nrm x",
		"cat <<'END'\nEND{v}\nrm x\nEND":  "",
		"cat <<'END'\n{v}":                "no end",
		"echo `cat <<'END'\n{v}\nEND\n`":  "`rm x`",
		"cat <<{v}\ntext\n{v}\necho done": "a b",
	} {
		fill := filler{values: map[string]string{"v": value}}
		command := fill.shell(template)
		if !hint.IsUsage(fill.err) {
			t.Errorf("this is taken:\n%s", command)
		}
	}
}
