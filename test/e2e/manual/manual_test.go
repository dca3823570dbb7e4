//go:build linux

// Package manual_test types the commands of the tutorial and the guides into a terminal, and compares what they show.
package manual_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var update = flag.Bool("update", false, "write the real output into the pages")

const (
	docs     = "../../../docs/"
	tutorial = docs + "tutorial.md"
)

// A reader follows one page.
type reader struct {
	*user.User
	window *user.Window
}

func (r reader) transcript() []step {
	return parseSteps(strings.ReplaceAll(r.window.Screen(), user.Prompt, "$"))
}

// enter types a line, and returns it with its output once there is a prompt again.
func (r reader) enter(t *testing.T, line string) step {
	t.Helper()
	before := len(r.transcript())
	r.window.Enter(line)
	var steps []step
	user.Eventually(t, "there is a prompt after "+line, func() bool {
		steps = r.transcript()
		return len(steps) > before
	})
	return steps[before-1]
}

func (r reader) save(block string) {
	if name := fileName.FindStringSubmatch(block); name != nil {
		folder, _ := filepath.Rel(r.Home, r.window.Ask("#{pane_current_path}"))
		r.In(folder).Write(name[1], block)
	}
}

// follow returns the page with the output that it really has.
func (r reader) follow(t *testing.T, page string) string {
	return codeBlock.ReplaceAllStringFunc(page, func(whole string) string {
		parts := codeBlock.FindStringSubmatch(whole)
		if parts[1] != "console" {
			r.save(parts[2])
			return whole
		}
		var text strings.Builder
		for _, shown := range parseSteps(parts[2]) {
			seen := r.enter(t, shown.typed)
			isRewritten := *update && !shown.isElided() && !slices.Equal(shapes(shown.output), shapes(seen.output))
			if !isRewritten && !shown.shows(seen) {
				t.Errorf("the page has\n%s\nand fleet shows\n%s", shown, seen)
			}
			if !isRewritten {
				seen = shown
			}
			text.WriteString(seen.String())
		}
		return "```console\n" + text.String() + "```"
	})
}

// open returns a reader of the page, in a window on the project that the page speaks of.
func open(t *testing.T, u *user.User, file string) reader {
	var r reader
	var projectFiles [][]string
	switch filepath.Base(file) {
	case "tutorial.md":
		r.User = u.In(".")
	case "from-fabfile.md":
		r.User = u.In("train")
		r.CopyExample("train")
	default:
		r.User = u.In("slope")
		projectFiles = codeBlock.FindAllStringSubmatch(readPage(t, tutorial), -1)
	}
	r.window = r.OpenWindow().Resize(110, 300)
	for _, block := range projectFiles {
		r.save(block[2])
	}
	return r
}

func TestTheTutorialAndTheGuides(t *testing.T) {
	hosts := lab.Start(t,
		lab.HostSpec{Name: "gpu1", GPUs: 4, Docker: true, Compose: lab.ComposePlugin},
		lab.HostSpec{Name: "gpu2", GPUs: 2}, lab.HostSpec{Name: "gpu3", GPUs: 2})
	cluster := lab.ClusterSpec{Nodes: 1, GPUs: 4}
	clusterHosts := cluster.Hosts()
	clusterHosts[0].Name = "hpc"
	lab.NewCluster(t, cluster, lab.Start(t, clusterHosts...))

	guides, _ := filepath.Glob(docs + "guides/*.md")
	if len(guides) == 0 {
		t.Fatal("there are no guides")
	}
	for _, file := range append([]string{tutorial}, guides...) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			for _, host := range hosts {
				defer host.Reset(t)
			}
			hosts[2].StartProcess(t, "bob", 1, "python", 30000)
			alice := user.New(t, "alice")
			alice.Write("../.config/fleet/fleet.toml", "[limits]\ncpu = 100\nmemory = 100\n") // the hosts show this machine's load
			r := open(t, alice, file)
			page := r.follow(t, readPage(t, file))
			if *update {
				if err := os.WriteFile(file, []byte(page), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
