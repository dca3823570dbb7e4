package compose

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/workspace"
)

func loadText(t *testing.T, text string) (*Project, error) {
	t.Helper()
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "compose.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Options{Root: root, Name: "p", Service: "s"})
}

// pinned returns a service as Compose gets it on the host.
func pinned(t *testing.T, service node, access job.Access) node {
	t.Helper()
	cards := pin(service)
	text, err := service.encode()
	if err != nil {
		t.Skip("it is not UTF-8")
	}
	spec := job.Spec{Compose: &job.Compose{Document: text, Cards: cards}, Assigned: job.Assignment{Access: access}}
	service, err = parseYAML(spec.ComposeDocument())
	if err != nil {
		t.Fatalf("%v:\n%s", err, spec.ComposeDocument())
	}
	return service
}

func TestAServiceGetsAMDsCardsByTheirNodes(t *testing.T) {
	const text = "gpus: all\ndevices: [/dev/fuse, /dev/dri]\nenvironment: {HIP_VISIBLE_DEVICES: '3', A: '\"$${FLEET_PLACED_CARD_DEVICES}\"'}\n"
	service, _ := parseYAML(text)
	service = pinned(t, service, job.Access{Devices: []string{"/dev/dri/renderD129", "/dev/kfd"}, Groups: []int{110}})
	environment := service.get("environment")
	got := fmt.Sprint(service.get("devices").texts(), service.get("group_add").texts(), service.get("gpus").exists(),
		len(service.get("deploy", "resources", "reservations", "devices").Content), environment.get("HIP_VISIBLE_DEVICES").exists(), environment.get("A").text())
	if want := `[/dev/fuse /dev/dri/renderD129 /dev/kfd] [110] false 0 false"${FLEET_PLACED_CARD_DEVICES}"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Whatever a service asks for, after pin it asks for its own card and no other.
func FuzzPinnedService(f *testing.F) {
	f.Add("x: &x {gpus: all, runtime: nvidia}\n<<: *x\ndevices: [/dev/nvidia0, 'nvidia.com/gpu=all', /dev/fuse]\n" +
		"environment: [CUDA_VISIBLE_DEVICES=3]\n")
	f.Add("deploy:\n  resources:\n    reservations:\n      devices:\n      - {count: all, capabilities: [gpu, video]}\n" +
		"volumes: ['/dev/nvidia1:/dev/nvidia1']\n")
	f.Add("runtime: amd\nenvironment: [AMD_VISIBLE_DEVICES=all]\ndevices: [/dev/kfd, /dev/dri, amd.com/gpu=0]\n")
	f.Add("gpus: all\ngpus: all\n")
	f.Fuzz(func(t *testing.T, text string) {
		service, err := parseYAML(text)
		if err != nil {
			return
		}
		service = pinned(t, service, job.Access{ToolkitIDs: []string{"GPU-own"}, ContainerVariables: []string{"NVIDIA_VISIBLE_DEVICES=GPU-own"}})
		requests := service.get("deploy", "resources", "reservations").extract("devices", func(request node) bool {
			return slices.Equal(request.get("device_ids").texts(), []string{"GPU-own"})
		})
		environment := service.get("environment")
		if len(requests) == 0 || environment.get("NVIDIA_VISIBLE_DEVICES").text() != "GPU-own" {
			t.Fatal("it does not ask for its card")
		}
		environment.remove("NVIDIA_VISIBLE_DEVICES")
		service.remove("runtime", "x-fleet-gpus")
		if asked, _ := dropGPUs(service); asked {
			t.Fatal("it asks for more")
		}
	})
}

func FuzzComposeFile(f *testing.F) {
	f.Add("name: n\nx: &b {build: ., gpus: all}\nservices:\n  s:\n    <<: *b\n    volumes: ['./a:/a', '${D:-./d}:/d']\n" +
		"    extends: t\n  t: {profiles: [p], environment: [A]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "..") {
			return // it would read files beside the test's folder
		}
		project, err := loadText(t, text)
		if err != nil {
			if !hint.IsUsage(err) || hint.Of(err) == "" {
				t.Fatalf("not a usage error with a next step: %v", err)
			}
			return
		}
		for _, file := range project.source.files {
			if file.Path == "compose.yaml" {
				return
			}
		}
		t.Fatal("the host would get no compose file")
	})
}

func FuzzDockerfile(f *testing.F) {
	f.Add("ARG V\nFROM a \\\n# why\n as b\nARG ssh_prv_key\nRUN cat <<END\nFROM c\nEND\n")
	f.Add("from a\nRUN x\nFROM b")
	f.Fuzz(func(t *testing.T, text string) {
		labelled := string(dockerfile(text).labelled("p"))
		if label := "\nLABEL " + workspace.ImageLabel + "=p"; !strings.Contains(text, label) && strings.ReplaceAll(labelled, label, "") != text {
			t.Fatalf("more than labels changed: %q", labelled)
		}
	})
}

func TestLimitsOfAComposeFile(t *testing.T) {
	doubling := "a0: &a0 [x]\n"
	for n := range 40 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", n+1, n)
	}
	for text, words := range map[string]string{
		doubling:         "aliases expand",
		"a: &a {<<: *a}": "aliases expand",
		"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 200) + "]": "aliases expand",
		"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300):                           "200 levels",
		"a: [" + strings.Repeat("x,", 10_001) + "]":                                           "10,000 keys or items",
		strings.Repeat("#", 4<<20+1):                                                          "larger than 4 MiB",
		"a: " + strings.Repeat("${A:-", 40):                                                   "nested more than 32",
	} {
		if _, err := loadText(t, text); !hint.IsUsage(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.30q: got %v, want %q", text, err, words)
		}
	}
}
