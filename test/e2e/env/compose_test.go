//go:build linux

package env_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/test/lab"
)

// A generator writes env files. It leaves out pa$word, the one form that fleet reads otherwise than Compose.
type generator struct {
	*rand.Rand
	defined int // V_0 and so on, in this file
}

func newGenerator(seed uint64) *generator { return &generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) setName() string {
	if g.defined == 0 || g.IntN(4) == 0 {
		return g.oneOf("HOME", "USER")
	}
	return fmt.Sprint("V_", g.IntN(g.defined))
}

func (g *generator) reference(depth int) string {
	name := g.oneOf(g.setName(), g.setName(), "NOWHERE", "XDG_NOWHERE")
	switch g.IntN(4) {
	case 0:
		return "$" + g.setName() + g.oneOf("/", ".", "-")
	case 1:
		return "${" + name + "}"
	}
	other := g.oneOf("", "x", "a b", "../a:b", "$$")
	if depth < 2 && g.IntN(3) == 0 {
		other += g.reference(depth + 1)
	}
	return "${" + name + g.oneOf(":-", "-", ":+", "+") + other + "}"
}

func (g *generator) value() string {
	quote := g.oneOf("", `"`, "'")
	text := quote
	for range g.IntN(6) {
		kind := g.IntN(6)
		switch {
		case kind < 2:
			text += g.reference(0)
		case kind == 2:
			text += g.oneOf(`\n`, `\t`, `\r`, `\\`, `\"`, `\x`, `\0101/`, `\$/`, `\$`+g.setName()+"/", "$$", "$ ", "$1")
		case kind == 3 && quote != "":
			text += g.oneOf("\n", "\n  ", " \n", "\n#", `\'`, strings.Replace(`"'`, quote, "", 1))
		default:
			text += g.oneOf("a", "it is", " ", "\t", "#", " #", "=", ": ", "größe", "模型🙂", "`id`", "$(id)", "%s", "*", "~", "yes", "010", "1e3", "null", "{}")
		}
	}
	return text + quote
}

func (g *generator) file(lines int) string {
	var text strings.Builder
	for g.defined = 0; g.defined < lines; g.defined++ {
		text.WriteString(g.oneOf("", "", "", "  ", "export ", "\n", "# it's a \"note\n"))
		text.WriteString(fmt.Sprint("V_", g.defined) + g.oneOf("=", "=", "=", " = ", ": ") + g.value())
		text.WriteString(g.oneOf("\n", "\n", "  \n", " # note\n"))
	}
	return text.String()
}

// composeValues returns what real Compose gives a service for each env file, as alice on a host.
func composeValues(t *testing.T, files ...string) []map[string]string {
	t.Helper()
	dir := t.TempDir()
	project := "name: p\nservices:\n"
	for i, text := range files {
		project += fmt.Sprintf("  s%d: {image: x, env_file: %[1]d.env}\n", i)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".env")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var stderr strings.Builder
	cmd := exec.Command(lab.ComposeProgram(t), "-f", "-", "config", "--format", "json")
	cmd.Dir, cmd.Env = dir, []string{"HOME=/home/alice", "USER=alice"}
	cmd.Stdin, cmd.Stderr = strings.NewReader(project), &stderr
	out, err := cmd.Output()
	var rendered struct {
		Services map[string]struct{ Environment map[string]string }
	}
	if err != nil || json.Unmarshal(out, &rendered) != nil {
		t.Fatalf("Compose: %v: %s", err, stderr.String()[max(stderr.Len()-1000, 0):])
	}
	values := make([]map[string]string, len(files))
	for i := range files {
		values[i] = rendered.Services[fmt.Sprint("s", i)].Environment
		for name, value := range values[i] {
			values[i][name] = strings.ReplaceAll(value, "$$", "$") // as config prints every dollar
		}
	}
	return values
}

func TestRandomFilesHaveTheValuesThatComposeGives(t *testing.T) {
	t.Parallel()
	g := newGenerator(1)
	files := make([]string, lab.Size(300, 3000))
	for i := range files {
		files[i] = g.file(10)
	}
	for i, want := range composeValues(t, files...) {
		file, err := dotenv.Parse(".env", files[i])
		if err != nil {
			t.Fatalf("%v:\n%s", err, files[i])
		}
		got, err := dotenv.New(dotenv.Host{"HOME": "/home/alice", "USER": "alice"}).Values(file, nil)
		compareValues(t, fmt.Sprint("file ", i), got, want)
		if err != nil || len(want) != 10 || t.Failed() {
			t.Fatalf("%v, and Compose has %d values:\n%s", err, len(want), files[i])
		}
	}
}
