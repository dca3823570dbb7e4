package docker

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/job"
)

// A Spec is the container keys of fleet.toml: all that a user may say about a
// container, beyond its image, command and cards.
type Spec struct {
	Volumes    []string `toml:"volumes"`
	Env        Pairs    `toml:"env"`
	Ports      []string `toml:"ports"`
	Network    string   `toml:"network"`
	ShmSize    string   `toml:"shm_size"`
	Ulimits    Pairs    `toml:"ulimits"`
	Privileged bool     `toml:"privileged"`
	Init       bool     `toml:"init"`
	User       string   `toml:"user"`
	DockerArgs []string `toml:"docker_args"`
}

// Pairs are NAME=VALUE entries, of which the last of a name wins. In TOML they
// are a table or a list.
type Pairs []string

// UnmarshalTOML implements toml.Unmarshaler.
func (p *Pairs) UnmarshalTOML(value any) error {
	wrong := errors.New(`it must be a table such as { NAME = "value" }, or a list such as ["NAME=value"]`)
	*p = nil
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			switch value[name].(type) {
			case string, int64, bool:
				*p = append(*p, fmt.Sprintf("%s=%v", name, value[name]))
			default:
				return fmt.Errorf("put the value of %s in quotes", name) // 1.10 would become 1.1
			}
		}
	case []any:
		for _, item := range value {
			entry, isText := item.(string)
			if !isText {
				return wrong
			}
			*p = append(*p, entry)
		}
	default:
		return wrong
	}
	return nil
}

var (
	containerName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{1,127}$`)
	imageName     = regexp.MustCompile(`^[a-zA-Z0-9\[][a-zA-Z0-9_.:/@\[\]-]*$`)
	variableName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
	shellName     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	steersDocker  = regexp.MustCompile(`^(PATH|HOME|DOCKER_.*|LD_.*)$`)
	sizeValue     = regexp.MustCompile(`(?i)^(\d+(\.\d+)? ?[kmgt]?i?b?)?$`)
	ulimitValue   = regexp.MustCompile(`^[a-z]+=-?\d+(:-?\d+)?$`)
)

// CheckName returns why Docker would not take name for a container.
func CheckName(name string) error {
	if !containerName.MatchString(name) {
		return errors.New("a container's name has two or more letters, digits, '_', '.' and '-', and begins with a letter or digit")
	}
	return nil
}

// CheckImage returns why name cannot be an image's.
func CheckImage(name string) error {
	if !imageName.MatchString(name) {
		return errors.New("name an image as in bench:1 or registry.example.com/team/bench:1")
	}
	return nil
}

// Check returns the first key whose value cannot be used, and what to do about it.
func (s Spec) Check() (key string, next error) {
	for _, volume := range s.Volumes {
		if err := checkVolume(volume); err != nil {
			return "volumes", err
		}
	}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case !variableName.MatchString(name):
			return "env", errors.New("a variable's name has letters, digits and '_'; write NAME=VALUE")
		case name == "NVIDIA_VISIBLE_DEVICES" || name == "AMD_VISIBLE_DEVICES" || name == "CUDA_VISIBLE_DEVICES":
			return "env", fmt.Errorf("leave %s to fleet, and ask for cards with gpus or --gpu-ids", name)
		case !container.FitsEnvFile(value) && (!shellName.MatchString(name) || steersDocker.MatchString(name)):
			return "env", fmt.Errorf("the value of %s must be one line", name)
		}
	}
	if slices.ContainsFunc(s.Ulimits, func(limit string) bool { return !ulimitValue.MatchString(limit) }) {
		return "ulimits", errors.New("write a limit as memlock=-1 or nofile=1024:4096")
	}
	if !sizeValue.MatchString(s.ShmSize) {
		return "shm_size", errors.New("give a size such as 8g")
	}
	if err := checkDockerArgs(s.DockerArgs); err != nil {
		return "docker_args", err
	}
	return "", nil
}

func checkVolume(volume string) error {
	parts := strings.Split(volume, ":")
	source := parts[0]
	switch {
	case len(parts) < 2 || len(parts) > 3 || !path.IsAbs(parts[1]):
		return fmt.Errorf("write %q as SOURCE:/TARGET or SOURCE:/TARGET:ro", volume)
	case !isBind(source) && !containerName.MatchString(source):
		return fmt.Errorf("begin %q with / or ~/ for a path on the hosts, or name a Docker volume", source)
	}
	if err := checkNotACard(source); err != nil {
		return err
	}
	return checkNotACard(parts[1])
}

func isBind(source string) bool { return path.IsAbs(source) || strings.HasPrefix(source+"/", "~/") }

// bindSources returns the paths of the host that are mounted. They may begin with ~.
func (s Spec) bindSources() []string {
	var sources []string
	for _, volume := range s.Volumes {
		if source, _, _ := strings.Cut(volume, ":"); isBind(source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// Container returns the keys as a job's Spec has them. Env goes in the Spec itself.
func (s Spec) Container(image string) *job.Container {
	return &job.Container{
		Image: image, Volumes: s.Volumes, Ports: s.Ports, Network: s.Network, ShmSize: s.ShmSize, Ulimits: s.Ulimits,
		User: s.User, Privileged: s.Privileged, Init: s.Init, DockerArgs: s.DockerArgs,
	}
}
