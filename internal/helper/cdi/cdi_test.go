package cdi

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/internal/job"
)

// The keys are sorted and lists are not indented, as in the files of older toolkits.
const sortedYAML = `---
cdiVersion: 0.5.0
containerEdits:
  deviceNodes:
  - path: /dev/nvidiactl
devices:
- containerEdits:
    deviceNodes:
    - path: /dev/nvidia1
    - hostPath: /run/nvidia/driver/dev/dri/card1
      path: /dev/dri/card1
    hooks:
    - args:
      - --link
      - ../card1::/dev/dri/by-path/pci-0000:1a:00.0-card
      hookName: createContainer
      path: /usr/bin/nvidia-cdi-hook
  name: GPU-a
- containerEdits:
    deviceNodes:
    - path: /dev/nvidia0
  name: "0:1"
kind: nvidia.com/gpu
`

const indentedYAML = `kind: nvidia.com/gpu # by hand
devices:
    # name: GPU-c
    - name: 'GPU-a'
      containerEdits:
        deviceNodes:
            - path: /dev/nvidia0
              major: 195
    - name: GPU-b
      containerEdits:
        deviceNodes:
            - path: /dev/nvidia1
containerEdits:
    deviceNodes:
        - path: /dev/nvidiactl
`

const plainJSON = `{"kind": "nvidia.com/gpu", "devices": [{"name": "GPU-a", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia2"}]}}]}`

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		sortedYAML:   "{nvidia.com/gpu [{GPU-a [/dev/nvidia1 /dev/dri/card1]} {0:1 [/dev/nvidia0]}]}",
		indentedYAML: "{nvidia.com/gpu [{GPU-a [/dev/nvidia0]} {GPU-b [/dev/nvidia1]}]}",
		plainJSON:    "{nvidia.com/gpu [{GPU-a [/dev/nvidia2]}]}",

		"devices:\n  name: no list\n": "{ []}",
	} {
		if got := fmt.Sprint(parse([]byte(text))); got != want {
			t.Errorf("got %s, want %s, of\n%s", got, want, text)
		}
	}
}

func FuzzCDIFile(f *testing.F) {
	for _, text := range []string{sortedYAML, indentedYAML, plainJSON} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if found := len(parse(text).devices); found > len(text) {
			t.Errorf("%d devices in %d bytes", found, len(text))
		}
	})
}

func TestStale(t *testing.T) {
	first := job.Access{ToolkitIDs: []string{"GPU-a"}, Nodes: []string{"/dev/nvidia0"}, OtherNodes: []string{"/dev/nvidia1"}}
	both := job.Access{ToolkitIDs: []string{"GPU-a", "GPU-b"}, Nodes: []string{"/dev/nvidia1", "/dev/nvidia0"}}
	for _, c := range []struct {
		name   string
		files  map[string]string
		access job.Access
		want   string
	}{
		{"no file", nil, first, ""},
		{"a right one", map[string]string{"etc/n.yaml": indentedYAML}, first, ""},
		{"another card's node", map[string]string{"etc/n.yaml": sortedYAML}, first, "etc/n.yaml {[/dev/nvidia0] [/dev/nvidia1]}"},
		{"a node that is gone", map[string]string{"run/n.json": plainJSON}, first, "run/n.json {[/dev/nvidia0] []}"},
		{"the later folder wins", map[string]string{"etc/n.yaml": sortedYAML, "run/n.yaml": indentedYAML}, first, ""},
		{"a backup", map[string]string{"etc/n.yaml.old": sortedYAML}, first, ""},
		{"another kind", map[string]string{"etc/n.yaml": sortedYAML + "kind: example.com/gpu\n"}, first, ""},
		{"two that are swapped with each other", map[string]string{"etc/n.yaml": indentedYAML}, both, ""},
		{"a card that it does not name", map[string]string{"etc/n.yaml": sortedYAML}, both, ""},
		{"nodes that are not known", map[string]string{"etc/n.yaml": sortedYAML}, job.Access{ToolkitIDs: []string{"GPU-a"}}, ""},
		{"cards that are given by path", map[string]string{"etc/n.yaml": sortedYAML}, job.Access{Nodes: []string{"/dev/dri/renderD128"}}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for name, text := range c.files {
				_ = os.Mkdir(filepath.Dir(name), 0o755)
				if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got := ""
			if file, mismatch := Load("etc", "run").Stale(c.access); file != "" {
				got = fmt.Sprint(filepath.ToSlash(file), " ", mismatch)
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
