package apptainer

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// IDPrefix begins the id of every image that fleet keeps for Apptainer.
const IDPrefix = "sif-"

var imageID = regexp.MustCompile(`^` + IDPrefix + `[0-9a-f]{64}$`)

// IsID reports whether name is such an id.
func IsID(name string) bool { return imageID.MatchString(name) }

// IsFile reports whether an image's name is the path of a file on the hosts.
func IsFile(name string) bool { return strings.HasPrefix(name, "/") || strings.HasPrefix(name, "~/") }

// ImagesDir is the folder of a login's images, below its folder on a host.
func ImagesDir(hostDir string) string { return path.Join(hostDir, "images") }

// File returns where a host has the image with that id.
func File(hostDir, id string) string { return path.Join(ImagesDir(hostDir), id+".sif") }

// CheckName returns why name, which is no file, is one that only Apptainer's own users would write.
func CheckName(name string) error {
	switch {
	case strings.HasPrefix(name, "docker://"):
		return errors.New("leave out docker://, so that every engine takes the name")
	case strings.Contains(name, "://"):
		return errors.New("get it with 'apptainer pull' on the hosts, and name the file, as in ~/images/train.sif")
	case strings.HasSuffix(name, ".sif") && !strings.Contains(name, ":"):
		return errors.New("name a .sif file by its whole path on the hosts, as in /data/train.sif or '~/train.sif'")
	}
	return nil
}

// Check returns why Apptainer cannot run a container as it is described, with these NAME=VALUE entries.
func Check(c job.Container, env []string) error {
	refuse := func(what, next string) error {
		return hint.With(fmt.Errorf("images run with Apptainer here, which cannot honour %s", what), "%s, or use hosts with Docker", next)
	}
	switch {
	case len(c.Ports) > 0:
		return refuse("ports", "take them out, since the job has the host's network")
	case c.Network != "" && c.Network != "host":
		return refuse("network", "take it out, since the job has the host's network")
	case len(c.Ulimits) > 0:
		return refuse("ulimits", "take them out, since the job has your login's limits")
	case c.User != "":
		return refuse("user", "take it out, since the job runs as your login")
	case c.Privileged:
		return refuse("privileged", "take it out, since the job has your login's rights")
	case len(c.DockerArgs) > 0:
		return refuse("docker_args", "take them out")
	}
	for _, volume := range c.Volumes {
		source := job.ExpandPlaceholders(parseMount(volume).source, func(string) string { return "/" })
		if !path.IsAbs(source) {
			return refuse("the named volume "+source, "mount a folder of the host")
		}
	}
	for _, name := range job.VariableNames(env) {
		if !sh.IsName(name) {
			return refuse("the variable "+name, "name it with letters, digits and '_'")
		}
	}
	return nil
}
