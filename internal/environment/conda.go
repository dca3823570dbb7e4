package environment

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/yamlfile"
)

// A condaFile is the part of an environment.yml that may name other files.
type condaFile struct {
	Channels []string `yaml:"channels"`
	// Each dependency is a package's name, or a pipSection.
	Dependencies []yaml.Node `yaml:"dependencies"`
}

type pipSection struct {
	Lines []string `yaml:"pip"`
}

func (in *inputs) addCondaFile(file string) error {
	text, err := in.read(file, "from")
	if err != nil {
		return err
	}
	channels, requirements, err := parseCondaFile(text)
	if err != nil {
		next := hint.Next(err, "it needs a list under 'dependencies:', as 'conda env export' writes")
		return hint.With(fmt.Errorf("%s: %w", file, err), "%s", next)
	}
	dir := path.Dir(file)
	for _, channel := range channels {
		if !strings.HasPrefix(channel, ".") {
			continue
		}
		if err := in.add(path.Join(dir, channel), file); err != nil {
			return err
		}
	}
	for _, line := range requirements {
		if err := in.addRequirement(line, file, dir); err != nil {
			return err
		}
	}
	return nil
}

// parseCondaFile returns the channels, and the lines that are for pip.
func parseCondaFile(text string) (channels, requirements []string, err error) {
	top, err := yamlfile.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	var parsed condaFile
	if top == nil || top.Decode(&parsed) != nil || len(parsed.Dependencies) == 0 {
		return nil, nil, errors.New("it is not a conda environment")
	}
	for _, dependency := range parsed.Dependencies {
		var section pipSection
		if dependency.Decode(&section) == nil { // else it is a package's name
			requirements = append(requirements, section.Lines...)
		}
	}
	return parsed.Channels, requirements, nil
}
