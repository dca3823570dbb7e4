package compose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/job"
)

func TestNoWayLeadsToAnUploadOfData(t *testing.T) {
	for _, service := range []string{
		"build: .", "build: ./data", "build: ./data/set", "build: ./alias", "build: {context: ., additional_contexts: {d: ./data/set}}",
		"volumes: ['./data:/d']", "volumes: ['./alias:/d']", "volumes: ['./alias/set/a.pixels:/d']", "volumes: ['./sets:/d']",
	} {
		root := t.TempDir()
		for name, text := range map[string]string{
			"compose.yaml": "services:\n  a:\n    image: a\n    " + service + "\n", "scripts/fit.py": "",
			"data/set/a.pixels": "", "sets/own/b.pixels": "", ".cache/c.pixels": "", ".fleetignore": "!.cache\n",
		} {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
			must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
		}
		for name, target := range map[string]string{
			"alias": "data", "scripts/data": "../data", "scripts/one.pixels": "../data/set/a.pixels", "scripts/sets": "../sets",
		} {
			must(t, os.Symlink(target, filepath.Join(root, name)))
		}
		data := job.Data{{Name: ".cache", Path: "/c"}, {Name: "data", Path: "/d"}, {Name: "sets/own", Path: "/o"}}
		project, err := Load(Options{Root: root, Name: "p", Service: "a", Script: "fit", Data: data})
		if isBuiltFromData := strings.HasPrefix(service, "build: ") && service != "build: ."; isBuiltFromData {
			if err == nil || !strings.Contains(err.Error(), "is in a folder of [data]") {
				t.Errorf("%s: got %v, want a refusal", service, err)
			}
			continue
		}
		must(t, err)

		sent, err := project.tree.Select("scripts", "")
		must(t, err)
		for _, file := range sent {
			if strings.HasSuffix(file.Path, ".pixels") && file.Mode.IsRegular() {
				t.Errorf("%s: %s is uploaded with the scripts", service, file.Path)
			}
		}
		for _, file := range project.Files().Files {
			if strings.HasSuffix(file.Path, ".pixels") && !strings.HasPrefix(file.Path, "scripts/") {
				t.Errorf("%s: %s is uploaded", service, file.Path)
			}
		}
		mounted, err := project.FindMounted()
		must(t, err)
		for _, file := range mounted.Files {
			if strings.HasSuffix(file.Name, ".pixels") {
				t.Errorf("%s: a shell follows %s", service, file.Name)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
