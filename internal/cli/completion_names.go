package cli

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/internal/jobnames"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/remote"
)

// Completion has no way to report an error, so a file that cannot be read just gives no names.

// lastGiven returns a flag's path as the shell would have expanded it.
func (c completer) lastGiven(name string) string {
	values := c.given(name)
	if len(values) == 0 {
		return ""
	}
	return expandHome(values[len(values)-1])
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}

func (c completer) config() *config.Config {
	loaded, err := config.Load(".", c.lastGiven("config"))
	if err != nil {
		return &config.Config{Root: "."}
	}
	return loaded
}

// hosts completes what follows the last comma or login of a set.
func (c completer) hosts(word string) []candidate {
	config := c.config()
	var files []*hostset.File
	for _, name := range c.given("hostfile") {
		if file, err := hostset.ReadFile(expandHome(name)); err == nil {
			files = append(files, file)
		}
	}
	targets, _ := config.SelectWith(files, nil, nil)
	groups := config.GroupNames()
	for _, group := range groups {
		members, _ := config.Select([]string{group}, nil)
		targets = append(targets, members...)
	}
	var found []candidate
	done := word[:strings.LastIndexAny(word, ",@")+1]
	if !strings.HasSuffix(done, "@") {
		found = candidatesOf("group", groups...)
	}
	for _, target := range targets {
		found = append(found, candidate{target.Name, "host"})
	}
	aliases := sshAliases(cmp.Or(c.lastGiven("ssh-config"), expandHome("~/.ssh/config")), map[string]bool{})
	return withPrefix(done, append(found, candidatesOf("host", aliases...)...))
}

// sshAliases lists the plain names on Host lines, which ssh itself cannot do.
func sshAliases(file string, visited map[string]bool) (aliases []string) {
	if visited[file] {
		return nil
	}
	visited[file] = true
	text, _ := textfile.Read(file)
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n=\"", r) })
		for _, word := range words[min(1, len(words)):] {
			keyword := strings.ToLower(words[0])
			switch {
			case keyword == "host" && !strings.ContainsAny(word, "*?!"):
				aliases = append(aliases, word)
			case keyword == "include":
				word = expandHome(word)
				if !filepath.IsAbs(word) {
					word = expandHome("~/.ssh/" + word)
				}
				included, _ := filepath.Glob(word)
				for _, file := range included {
					aliases = append(aliases, sshAliases(file, visited)...)
				}
			}
		}
	}
	return aliases
}

func inProject(config *config.Config, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(config.Root, path)
}

func (c completer) services() []candidate {
	config := c.config()
	for _, dir := range []string{cmp.Or(config.Deploy.DockerDir, "docker"), "."} {
		dir = inProject(config, dir)
		if compose.FindFile(dir) != "" {
			var file struct{ Services map[string]yaml.Node }
			text, _ := textfile.Read(filepath.Join(dir, compose.FindFile(dir)))
			_ = yaml.Unmarshal([]byte(text), &file)
			return candidatesOf("service", slices.Sorted(maps.Keys(file.Services))...)
		}
	}
	return nil
}

// jobs returns the names that were last seen on the hosts that the line names, or on any.
func (c completer) jobs() (found []candidate) {
	byHost := jobnames.Load()
	named, _ := c.config().Select(c.given("hosts"), c.given("exclude"))
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		if len(c.given("hosts")) == 0 || slices.ContainsFunc(named, func(target remote.Target) bool { return target.Name == host }) {
			found = append(found, candidatesOf("job on "+host, byHost[host]...)...)
		}
	}
	return found
}

func (c completer) scripts() (found []candidate) {
	config := c.config()
	dir := os.DirFS(inProject(config, cmp.Or(config.Deploy.ScriptsDir, "scripts")))
	for _, pattern := range []string{"[^_]*.py", "*/[^_]*.py"} {
		names, _ := fs.Glob(dir, pattern)
		for _, name := range names {
			found = append(found, candidate{strings.TrimSuffix(name, ".py"), "script"})
		}
	}
	return found
}

// tables returns each NAME of [COMMAND.NAME] in fleet.toml.
func (c completer) tables() (found []candidate) {
	text, _ := textfile.Read(cmp.Or(c.lastGiven("config"), filepath.Join(c.config().Root, config.FileName)))
	file, _ := toml.Decode(text, &struct{}{})
	for _, key := range file.Keys() {
		if len(key) > 1 && key[0] == c.command.name {
			found = append(found, candidate{key[1], key[0]})
		}
	}
	return found
}
