package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// FindEnvFile returns the path from options.Root of the project's .env, or "" if it has none.
// The project need not have a compose file.
func FindEnvFile(options Options) (string, error) {
	p := &Project{options: options}
	_ = p.findFiles() // with no compose file, only the root is looked at
	return p.findEnvFile()
}

func (p *Project) findEnvFile() (string, error) {
	if named := p.nameOf(p.options.EnvFile); p.options.EnvFile != "" && named != ".env" {
		if firstFile(p.options.Root, []string{named}) == "" {
			return "", hint.Usage(fmt.Errorf("there is no env_file %s", p.local(named)),
				"create it, or correct env_file under [deploy] in fleet.toml")
		}
		return named, nil
	}
	return firstFile(p.options.Root, []string{".env", path.Join(p.composeDir, ".env")}), nil
}

// addDotenv reads the project's .env, and puts it beside the compose file.
func (s *source) addDotenv() error {
	name, err := s.project.findEnvFile()
	if name == "" {
		return err
	}
	values, err := s.readEnvFile(name, s.variables, nil)
	if err != nil {
		return err
	}
	// Those in .env are usually the laptop's, and on a host they may be a colleague's.
	for _, id := range []string{"UID", "GID"} {
		if written, set := values[id]; set {
			values[id], _ = s.variables.Lookup(id)
			if written != values[id] {
				warning := fmt.Sprintf("%s is your login's on the host, and not the one in %s; give a fixed id another name", id, name)
				s.warnings = append(s.warnings, warning)
			}
		}
	}
	beside := path.Join(s.project.composeDir, ".env")
	s.dotenv = values
	s.dotenvPaths = []string{name, beside}
	s.variables = s.variables.Over(values)
	s.composeEnvFile = s.writeEnvFile(s.project.composeDir, values)
	_, err = s.addSecretText(name, beside)
	return err
}

// addSecretText sends a file as it was written, for a service that mounts it.
func (s *source) addSecretText(from, to string) (string, error) {
	text, err := s.project.texts.read(s.project.local(from))
	if err != nil {
		return "", textfile.Refuse(err, "make the file readable")
	}
	s.project.tree.MarkPrivate(from, tree.EnvFile)
	s.addSecret(transfer.NewFile(to, 0o600, []byte(text)))
	return text, nil
}

func (s *source) readEnvFile(name string, variables *dotenv.Variables, earlier map[string]string) (map[string]string, error) {
	if slices.Contains(s.dotenvPaths, name) {
		return s.dotenv, nil
	}
	text, err := s.addSecretText(name, name)
	if err != nil {
		return nil, err
	}
	file, err := dotenv.Parse(name, text)
	if err != nil {
		return nil, err
	}
	values, err := variables.Values(file, earlier)
	for _, value := range values {
		s.secretValues = append(s.secretValues, value)
	}
	return values, err
}

func (s *source) lacks(name string) bool {
	_, err := os.Stat(s.project.local(name))
	return errors.Is(err, fs.ErrNotExist) && !slices.Contains(s.dotenvPaths, name)
}

// addEnvFiles reads a service's env files, and points it at files that hold their final values.
func (s *source) addEnvFiles(used *uses, definition node, in scope) error {
	if !definition.get("env_file").exists() {
		return nil
	}
	own := map[string]string{}
	for name, value := range definition.get("environment").pairs() {
		if value.exists() {
			own[name] = value.raw()
		}
	}
	variables := in.variables.Over(own)
	earlier := map[string]string{}
	var files []node
	for _, file := range definition.get("env_file").oneOrMany() {
		name, inProject := s.resolve(in.dir, file.orField("path"))
		switch {
		case !inProject:
			files = append(files, file)
		case s.lacks(name):
			if !strings.EqualFold(file.get("required").raw(), "false") {
				used.missing = append(used.missing, name)
			}
		case file.get("format").exists():
			if err := s.addAsWritten(name); err != nil {
				return err
			}
			files = append(files, file)
		default:
			values, err := s.readEnvFile(name, variables, earlier)
			if err != nil {
				return err
			}
			maps.Copy(earlier, values)
			files = append(files, scalar(s.writeEnvFile(in.dir, values)))
		}
	}
	s.envFileLists[definition.Node] = files
	return nil
}

// addAsWritten sends a file of NAME=VALUE lines that only later Composes read, and so all alike.
func (s *source) addAsWritten(name string) error {
	if slices.Contains(s.secretPaths, name) {
		return nil
	}
	text, err := s.addSecretText(name, name)
	for line := range strings.SplitSeq(text, "\n") {
		_, value, _ := strings.Cut(line, "=")
		s.secretValues = append(s.secretValues, value)
	}
	return err
}

func (s *source) addLabelFiles(definition node, dir string) error {
	for _, file := range definition.get("label_file").oneOrMany() {
		if name, inProject := s.resolve(dir, file); inProject && !s.lacks(name) {
			if err := s.addAsWritten(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// passOn gives a value to each variable that environment or args lists by its name alone.
func (s *source) passOn(listed node, variables *dotenv.Variables) {
	if !listed.exists() {
		return
	}
	for i, item := range listed.Content {
		switch {
		case listed.is(yaml.SequenceNode) && !strings.Contains(item.Value, "="):
			if value, set := variables.Lookup(item.Value); set {
				s.fill(item, item.Value+"="+value)
			}
		case listed.is(yaml.MappingNode) && i%2 == 1 && item.Tag == "!!null":
			if value, set := variables.Lookup(listed.Content[i-1].Value); set {
				item.Tag = "!!str"
				s.fill(item, value)
			}
		}
	}
}

// includedVariables returns those of an included project, whose own env files lie below the including one's.
func (s *source) includedVariables(include node, in scope, base string) (*dotenv.Variables, error) {
	var names []string
	for _, file := range include.get("env_file").oneOrMany() {
		name, inProject := s.resolve(in.dir, file)
		if !inProject {
			return in.variables, nil
		}
		names = append(names, name)
	}
	own := path.Join(base, ".env")
	hasOwn := slices.Contains(s.dotenvPaths, own) || firstFile(s.project.options.Root, []string{own}) != ""
	if names == nil && hasOwn {
		names = []string{own}
	}
	if names == nil {
		return in.variables, nil
	}
	all := map[string]string{}
	for _, name := range names {
		values, err := s.readEnvFile(name, in.variables, all)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, values)
	}
	s.envFileLists[include.Node] = []node{scalar(s.writeEnvFile(in.dir, all))}
	return in.variables.Over(all), nil
}
