package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
)

// texts keeps the compose and env files as they were first read, so that every host gets the same.
type texts struct {
	mu     sync.Mutex
	byPath map[string]string
}

func (t *texts) read(local string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text, known := t.byPath[local]; known {
		return text, nil
	}
	text, err := textfile.Read(local)
	if err == nil {
		t.byPath[local] = text
	}
	return text, err
}

// read returns the documents of a compose file, at least one, with their variables filled in.
func (s *source) read(name string, variables *dotenv.Variables) ([]node, error) {
	if documents, known := s.documents[name]; known {
		return documents, nil
	}
	text, err := s.project.texts.read(s.project.local(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Usage(fmt.Errorf("there is no compose file %s", s.project.local(name)), "correct the path")
	} else if err != nil {
		return nil, textfile.Refuse(err, "make the file readable")
	}
	documents, err := parseDocuments(text)
	if err != nil {
		next := cmp.Or(hint.Of(err), "correct it; YAML is indented with spaces, never tabs")
		return nil, hint.Usage(fmt.Errorf("%s is not a valid compose file: %w", name, err), "%s", next)
	}
	for _, document := range documents {
		if err := s.interpolate(document.Node, variables); err != nil {
			return nil, fmt.Errorf("%s, %w", name, err)
		}
	}
	s.documents[name] = documents
	return documents, nil
}

// parseDocuments also returns those that follow a "---", which Compose lays over the first.
func parseDocuments(text string) ([]node, error) {
	first, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	documents := []node{first}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	budget := maxNodes
	for i := 0; ; i++ {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if i == 0 || len(next.Content) == 0 || next.Content[0].Tag == "!!null" {
			continue
		}
		documents = append(documents, node{expand(next.Content[0], &budget, 0)})
		if budget < 0 {
			return nil, errAliasesTooLarge
		}
	}
}

// interpolate replaces the variables in the values below n. Keys have none.
func (s *source) interpolate(n *yaml.Node, variables *dotenv.Variables) error {
	if n.Kind == yaml.ScalarNode && strings.Contains(n.Value, "$") {
		value, err := variables.Interpolate(n.Value)
		if err != nil {
			return fmt.Errorf("line %d: %w", n.Line, err)
		}
		s.fill(n, value)
	}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		if err := s.interpolate(child, variables); err != nil {
			return err
		}
	}
	return nil
}

// fill gives a scalar its final value, which is kept out of the file that the host gets.
func (s *source) fill(n *yaml.Node, value string) {
	n.Value = value
	s.filled[n] = true
}
