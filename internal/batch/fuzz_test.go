package batch

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

func FuzzBatchFile(f *testing.F) {
	f.Add("command = 'a \"{x}\" {name}'\noutputs = ['o/{x}*']\nenv = { A = '$PATH:{x}' }\ntimeout = 5\n[args]\nk = true\n[matrix]\nx = [1, 'a/b', 'A/b']\n")
	f.Add("image = 'i'\nvolumes = ['./d:/d', '~/{v}:/e']\n[[task]]\nname = '../n'\nworkdir = 'w/{v}'\nvalues = { v = 1.5 }\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, taskDefs, err := expandText(t, text)
		if err != nil && (!hint.IsUsage(err) || hint.Of(err) == "") {
			t.Fatalf("not a usage error with a next step: %v", err)
		}
		folders := map[string]bool{}
		for _, r := range taskDefs {
			folder := strings.ToLower(r.folder)
			if folders[folder] || !filepath.IsLocal(folder) || strings.ContainsAny(folder, `/\`) || folder[0] == '.' || len(r.folder) > 200 {
				t.Fatalf("%q cannot be the folder of %q", r.folder, r.name)
			}
			folders[folder] = true
			if !fs.ValidPath(r.workdir) || strings.Contains(r.command+job.ExpandPlaceholders(strings.Join(r.env, ""), asIs), "\x00") {
				t.Fatalf("%+v", r)
			}
		}
	})
}

// The template is fixed, so that only the value could make the shell do anything else.
func FuzzTemplateValue(f *testing.F) {
	f.Add("a 'b' \"$c\" `echo d` \\ {v} *\n#", false)
	f.Add("$HOME", true)
	f.Fuzz(func(t *testing.T, value string, inBash bool) {
		if strings.Contains(value, "\x00") || len(value) > 10_000 {
			return
		}
		fill := filler{values: map[string]string{"v": value}}
		command := fill.shell("# it's {v}\n" + `printf '%s\0' {v} "<{v}>" '<{v}>' "$(printf '%s.' {v})" ` + "\"`printf %s. '{v}'`\" " + `\"{v}\'`)
		shell := map[bool]string{false: "sh", true: "bash"}[inBash]
		want := fmt.Sprintf("%s\x00<%[1]s>\x00<%[1]s>\x00%[1]s.\x00%[1]s.\x00\"%[1]s'\x00", value)
		if got, err := exec.Command(shell, "-c", command).Output(); err != nil || string(got) != want {
			t.Fatalf("%s\ngot %q, %v", command, got, err)
		}
		if got := fill.env("A={v}"); got != "A="+value {
			t.Fatalf("in env it is %q", got)
		}
	})
}

func FuzzResultListing(f *testing.F) {
	f.Add("name\nwith a line feed", uint16(0x81a4))
	f.Fuzz(func(t *testing.T, name string, mode uint16) {
		entries := parseListing(fmt.Sprintf("41ed 0 1 ./task\n%x 3 -1 ./task/%s\n", mode, name))
		for _, entry := range entries {
			if entry.Size < 0 || entry.Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
				t.Fatalf("%+v", entry)
			}
		}
		// A name can pass for a line of the listing; the download keeps such an entry in its folder.
		if !strings.Contains(name, " ./") && (len(entries) != 2 || entries[1].Path != "task/"+name) {
			t.Fatalf("%+v", entries)
		}
	})
}

func TestLimitsOfABatchFile(t *testing.T) {
	list := func(length int) string { return "[" + strings.Repeat("1,", length) + "]\n" }
	thousand := list(1000)
	for text, words := range map[string]string{
		"command = 'x'\n[matrix]\na = " + thousand + "b = " + list(201):                                   "200,000 tasks",
		"command = '" + strings.Repeat("x", 3000) + "'\n[matrix]\na = " + thousand + "b = " + list(100):   "200 MB",
		"command = '" + strings.Repeat("{a}", 2000) + "'\nmatrix.a = '" + strings.Repeat("x", 1000) + "'": "1 MiB",
		`command = "a\U00000000"`: "NUL",
	} {
		if _, _, err := expandText(t, text); !hint.IsUsage(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.30q: got %v, want %q", text, err, words)
		}
	}
}
