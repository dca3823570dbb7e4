package starter

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/typo"
	"github.com/fleet/fleet/internal/yamlfile"
	"github.com/fleet/fleet/remote"
)

// scriptDefaults are those of start_containers.py, by the keys of its YAML file.
var scriptDefaults = map[string]string{
	"host": "", "user": "", "container_name": "tf", "docker_image": "claudiofahey/tensorflow:19.03-py3-custom", "gpus": "all",
	"scripts_dir": "/mnt/isilon/data/ai-benchmark-util", "benchmarks_dir": "/mnt/isilon/data/tensorflow-benchmarks",
	"imagenet_data_dir": "/mnt/isilon/data/imagenet-data", "imagenet_scratch_dir": "/mnt/isilon/data/imagenet-scratch",
	"nopull": "false", "nostart": "false",
}

// A Script is what start_containers.py would do with one YAML file.
type Script struct {
	Hosts           []string
	Name, Image     string
	Volumes         []string
	GPUs, GPUIDs    string // as TOML
	NoPull, NoStart bool
}

// Config returns the fleet.toml that starts the same container.
func (s Script) Config() (string, error) { return render("rollout.toml.tmpl", s) }

// ReadScript reads a start_containers.yaml. hosts, if not nil, take the place of the file's.
func ReadScript(file string, hosts []string) (Script, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return Script{}, hint.Usage(err, "give the path of a start_containers.yaml")
	}
	script, err := parseScript(text, hosts)
	if err != nil {
		return Script{}, hint.Usage(fmt.Errorf("%s: %w", file, err), "%s", hint.Of(err))
	}
	return script, nil
}

func parseScript(text string, hosts []string) (s Script, err error) {
	values, listed, err := readKeys(text)
	if err != nil {
		return s, err
	}
	s = Script{Hosts: hosts, Name: values["container_name"], Image: values["docker_image"], Volumes: []string{
		values["scripts_dir"] + ":/scripts", values["benchmarks_dir"] + ":/tensorflow-benchmarks",
		values["imagenet_data_dir"] + ":/imagenet-data:ro", values["imagenet_scratch_dir"] + ":/imagenet-scratch", "/mnt:/mnt",
	}}
	for _, host := range listed {
		if login := strings.TrimSuffix(values["user"], "@"); login != "" && !strings.Contains(host, "@") {
			host = login + "@" + host
		}
		if _, err := remote.ParseTarget(host); err != nil {
			return s, err
		} else if hosts == nil {
			s.Hosts = append(s.Hosts, host)
		}
	}
	if s.Hosts == nil {
		return s, hint.With(errors.New("it lists no host"), "name them as in: fleet on gpu1,gpu2 init --from FILE")
	}

	s.GPUs, s.GPUIDs, err = translateGPUs(values["gpus"])
	if err != nil {
		return s, badValue("gpus", err)
	}
	s.NoPull, err = readSwitch(values["nopull"])
	if err != nil {
		return s, badValue("nopull", err)
	}
	s.NoStart, err = readSwitch(values["nostart"])
	if err != nil {
		return s, badValue("nostart", err)
	}
	if err := docker.CheckName(s.Name); err != nil {
		return s, badValue("container_name", err)
	}
	if err := docker.CheckImage(s.Image); err != nil {
		return s, badValue("docker_image", err)
	}
	if _, err := (docker.Spec{Volumes: s.Volumes}).Check(); err != nil {
		return s, badValue("a folder", err)
	}
	return s, nil
}

func badValue(key string, next error) error {
	return hint.With(fmt.Errorf("%s has a value that cannot be used", key), "%s", next)
}

// readKeys takes the last of a key that is given twice, and an empty one as not given, as the script does.
func readKeys(text string) (values map[string]string, hosts []string, err error) {
	const form = "it has lines such as 'docker_image: bench:1', and a list under 'host:'"
	top, err := yamlfile.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	values = maps.Clone(scriptDefaults)
	if top == nil {
		return values, nil, nil
	} else if top.Kind != yaml.MappingNode {
		return nil, nil, hint.With(errors.New("this is not a start_containers.yaml"), form)
	}
	for pair := range slices.Chunk(top.Content, 2) {
		key, value := pair[0].Value, pair[1]
		if value.Alias != nil {
			value = value.Alias
		}
		_, known := values[key]
		switch {
		case !known:
			nearest, _ := typo.Nearest(key, slices.Sorted(maps.Keys(values)))
			return nil, nil, hint.With(fmt.Errorf("line %d: the script has no key %s", pair[0].Line, key), "the nearest key is %s", nearest)
		case value.Tag == "!!null":
		case key == "host" && value.Kind == yaml.ScalarNode:
			hosts = []string{value.Value}
		case value.Kind == yaml.ScalarNode:
			values[key] = value.Value
		case key != "host" || value.Decode(&hosts) != nil:
			return nil, nil, hint.With(fmt.Errorf("line %d: %s has the wrong form", value.Line, key), form)
		}
	}
	return values, hosts, nil
}

func readSwitch(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("give true or false")
}

var deviceList = regexp.MustCompile(`^device=([1-9]?\d(?:,[1-9]?\d)*)$`)

// translateGPUs reads a value of docker's --gpus.
func translateGPUs(value string) (gpus, ids string, err error) {
	value = strings.TrimPrefix(strings.Trim(value, `'"\`), "count=")
	if count, err := strconv.ParseUint(value, 10, 8); err == nil || value == "" {
		return strconv.FormatUint(count, 10), "", nil
	} else if value == "all" {
		return `"all"`, "", nil
	} else if match := deviceList.FindStringSubmatch(value); match != nil {
		return `"all"`, "[" + strings.ReplaceAll(match[1], ",", ", ") + "]", nil
	}
	return "", "", errors.New(`give all, a count, device=0,1, or "" for none`)
}
