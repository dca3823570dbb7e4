package docker

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/container"
)

// switches are the options of docker create that take no value.
var switches = []string{
	"-d", "-i", "-P", "-q", "-t", "--detach", "--disable-content-trust", "--help", "--init", "--interactive", "--no-healthcheck",
	"--oom-kill-disable", "--privileged", "--publish-all", "--quiet", "--read-only", "--rm", "--tty", "--use-api-socket",
}

var longNames = map[string]string{"-d": "--detach", "-e": "--env", "-l": "--label", "-v": "--volume"}

const askForCards = "ask for cards with gpus, so that they are claimed"

var refusedOptions = map[string]string{
	"--gpus":               askForCards,
	"--runtime":            "a runtime can hand out cards; " + askForCards,
	"--device-cgroup-rule": "it can open cards; " + askForCards,
	"--volumes-from":       "it can bring cards along; use volumes",
	"--restart":            "Docker would start the container again on cards that may have gone to others",
	"--privileged":         "use the key privileged",
	"--volume":             "use the key volumes",
	"--env":                "use the key env, which keeps values off the host's command lines",
	"--env-file":           "use the key env",
	"--label-file":         "give each label with --label",
	"--name":               "fleet names the container",
	"--detach":             "the container is always detached",
	"--pull":               "fleet gets the image first",
	"--help":               "it would start nothing",
}

// checkDockerArgs reads args as Docker would, and refuses what would get round
// the claim or the labels, or be taken for the image.
func checkDockerArgs(args []string) error {
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		if len(word) < 2 || word[0] != '-' || word == "--" {
			return fmt.Errorf(`%q is not an option; give each as one word, as in ["--ipc=host"]`, word)
		}
		name, value, hasValue := strings.Cut(word, "=")
		if word[1] != '-' && len(name) > 2 {
			// -it is -i -t, and -eX=1 is -e X=1.
			name, value, hasValue = word[:2], word[2:], true
			if slices.Contains(switches, name) {
				args = append([]string{"-" + value}, args...)
			}
		}
		if strings.ContainsAny(name, " \t") {
			return fmt.Errorf(`write %s and its value as two words, or with = between them`, strings.Fields(name)[0])
		}
		takesNext := !hasValue && !slices.Contains(switches, name)
		if long, isShort := longNames[name]; isShort {
			name = long
		}
		if next, refused := refusedOptions[name]; refused {
			return fmt.Errorf("leave %s out: %s", name, next)
		}
		if takesNext {
			if len(args) == 0 || strings.HasPrefix(args[0], "--") {
				return fmt.Errorf("give %s a value, as in %[1]s=VALUE", name)
			}
			value, args = args[0], args[1:]
		}
		if err := checkOptionValue(name, value); err != nil {
			return err
		}
	}
	return nil
}

func checkOptionValue(name, value string) error {
	switch name {
	case "--label":
		if strings.HasPrefix(value, "fleet.") {
			return errors.New("leave the labels that begin with fleet. to fleet")
		}
	case "--annotation":
		if strings.HasPrefix(value, "cdi.") {
			return errors.New("leave CDI annotations out: " + askForCards)
		}
	case "--device", "--mount":
		for field := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(`:,="`, r) }) {
			if path.Clean(field) == "/dev" || container.IsCDIName(value) {
				return fmt.Errorf("leave %s %s out: %s", name, value, askForCards)
			}
			if err := checkNotACard(field); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkNotACard(file string) error {
	file = path.Clean(file)
	if container.IsCardPath(file) || strings.Contains(file, "run/nvidia-container-devices") {
		return fmt.Errorf("leave %s out: %s", file, askForCards)
	}
	return nil
}
