package compose

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/transfer"
)

// The generations of Compose differ in quotes, escapes and defaults, but all read a plain
// ${NAME} alike. So the files that they get hold only that in place of each final value,
// and the values are in Compose's environment.

// variableFor returns a ${NAME} that the host's Compose reads as exactly value.
func (s *source) variableFor(value string) string {
	name := "FLEET_VALUE_" + strconv.Itoa(len(s.values))
	s.values = append(s.values, name+"="+value)
	return "${" + name + "}"
}

// "compose config" drops the indentation of a value that begins with a newline.
// So variables go through it with this in place of each.
var newlineMark = "<" + rand.Text() + ">"

func hideNewlines(value string) string { return strings.ReplaceAll(value, "\n", newlineMark) }

func hideNewlinesIn(variables node) {
	if variables.exists() {
		for _, item := range variables.Content {
			item.Value = hideNewlines(item.Value)
		}
	}
}

// restoreNewlines undoes hideNewlines in a rendered project.
func restoreNewlines(n *yaml.Node) {
	n.Value = strings.ReplaceAll(n.Value, newlineMark, "\n")
	if strings.Contains(n.Value, "\n") {
		n.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		restoreNewlines(child)
	}
}

const envFilePrefix = ".fleet-env-"

func isWrittenEnvFile(name string) bool { return strings.HasPrefix(path.Base(name), envFilePrefix) }

// writeEnvFile adds a file to dir from which Compose reads values, and returns its name there.
func (s *source) writeEnvFile(dir string, values map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text.WriteString(name + "=" + s.variableFor(hideNewlines(values[name])) + "\n")
	}
	s.writtenEnvFiles++
	name := envFilePrefix + strconv.Itoa(s.writtenEnvFiles)
	s.add(transfer.NewFile(path.Join(dir, name), 0o600, []byte(text.String())))
	return name
}

// writeComposeFiles adds the compose files as the host gets them. The documents cannot be read afterwards.
func (s *source) writeComposeFiles() error {
	for definition, files := range s.envFileLists {
		written := list(files...)
		if old := (node{definition}).get("env_file"); old.exists() && !strings.HasPrefix(old.Tag, "!!") {
			written.Tag = old.Tag // such as !override
		}
		node{definition}.set("env_file", written)
	}
	for _, name := range slices.Sorted(maps.Keys(s.documents)) {
		var parts []string
		for _, document := range s.documents[name] {
			hideNewerKeys(document)
			for _, service := range document.get("services").pairs() {
				hideNewlinesIn(service.get("environment"))
				hideNewlinesIn(service.get("build", "args"))
			}
			s.prepareScalars(document.Node)
			text, err := document.encode()
			if err != nil {
				return hint.With(fmt.Errorf("%s is not a valid compose file: %w", name, err), "correct it")
			}
			parts = append(parts, text)
		}
		s.add(transfer.NewFile(name, 0o600, []byte(strings.Join(parts, "---\n"))))
	}
	return nil
}

// prepareScalars puts variables in place of filled values, and gives the others a style that is written as it was read.
func (s *source) prepareScalars(n *yaml.Node) {
	n.HeadComment, n.LineComment, n.FootComment = "", "", ""
	switch {
	case s.filled[n]:
		n.Value = s.variableFor(n.Value)
		n.Style = yaml.DoubleQuotedStyle
	case n.Kind == yaml.ScalarNode && n.Tag == "!!null":
		n.Value = "null"
	case n.Kind == yaml.ScalarNode && strings.Contains(n.Value, "\n"):
		n.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		s.prepareScalars(child)
	}
}

// hideNewerKeys turns the top-level "name" and each service's "gpus" into
// extension keys. fleet replaces both, and Compose 1 refuses them.
func hideNewerKeys(document node) {
	hide := func(n node, key string) {
		if i := n.find(key); i >= 0 {
			n.Content[i].Value = "x-fleet-" + key
		}
	}
	hide(document, "name")
	for _, service := range document.get("services").pairs() {
		hide(service, "gpus")
	}
}
