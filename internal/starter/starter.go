// Package starter makes the first files of a project.
package starter

import (
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/BurntSushi/toml"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hint"
)

//go:embed *.tmpl project
var sources embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"text": tomlValue[string], "list": tomlValue[[]string],
	"key": func(name string) string { return toml.Key{name}.String() },
}).ParseFS(sources, "*.tmpl"))

func tomlValue[T string | []string](value T) (string, error) {
	line, err := toml.Marshal(map[string]T{"v": value})
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v = ")), err
}

func render[T any](name string, values T) (string, error) {
	var text strings.Builder
	err := templates.ExecuteTemplate(&text, name, values)
	return text.String(), err
}

// A File is one that a new project gets.
type File struct {
	Path string
	Text string
	Kept bool // one of that name was there, and stays as it is
}

// Config returns a commented fleet.toml. Without hosts it sets nothing.
func Config(hosts []string) (string, error) {
	return render("fleet.toml.tmpl", struct{ Hosts []string }{hosts})
}

// Project returns the files of a small project in dir, or none if it has a
// compose file in dockerDir or at its root.
func Project(dir, dockerDir, scriptsDir string) []File {
	dockerDir = filepath.Join(dir, cmp.Or(dockerDir, "docker"))
	if compose.FindFile(dockerDir) != "" || compose.FindFile(dir) != "" {
		return nil
	}
	sample := func(folder, source string) File {
		text, _ := sources.ReadFile("project/" + source) // embedded
		return File{Path: filepath.Join(folder, filepath.Base(source)), Text: string(text)}
	}
	return []File{
		sample(dockerDir, "docker/docker-compose.yml"),
		sample(dockerDir, "docker/Dockerfile"),
		sample(filepath.Join(dir, cmp.Or(scriptsDir, "scripts")), "scripts/hello.py"),
	}
}

// Write creates the files that do not exist, and returns those that it got to.
func Write(files []File, dryRun bool) ([]File, error) {
	for i, file := range files {
		_, err := os.Lstat(file.Path)
		files[i].Kept = err == nil
		if files[i].Kept || dryRun {
			continue
		}
		if err := create(file); errors.Is(err, fs.ErrExist) {
			files[i].Kept = true
		} else if err != nil {
			return files[:i], hint.With(err, "run init in a folder that you can write to")
		}
	}
	return files, nil
}

// create does not rename into place, since that would replace a file.
func create(file File) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o777); err != nil {
		return err
	}
	out, err := os.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = out.WriteString(file.Text)
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = os.Remove(file.Path)
	}
	return err
}
