package docker

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/sh"
)

// CardsScript defines the sh function "has_cards", and the template that it inspects with.
//
//go:embed cards.sh
var CardsScript string

//go:embed create.sh
var createScript string

func inHome(volume, home string) string {
	if rest, found := strings.CutPrefix(volume, "~"); found {
		return home + rest
	}
	return volume
}

// An Instance is one container made from a Spec.
type Instance struct {
	Image   string
	Command []string
	Labels  container.Labels // its GPUUUIDs are the cards that it gets
	AllGPUs bool             // those are all that the host has
	Env     []string
	Home    string // of the login on the host
}

// Script returns the script text with the sh function "create_container" in
// front, and with the arguments for that function as its own.
func (s Spec) Script(c Instance, text string) sh.Script {
	var args []string
	option := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag+"="+value)
			}
		}
	}
	for _, volume := range s.Volumes {
		option("--volume", inHome(volume, c.Home))
	}
	option("--publish", s.Ports...)
	option("--network", s.Network)
	option("--shm-size", s.ShmSize)
	option("--ulimit", s.Ulimits...)
	option("--user", s.User)
	if s.Privileged {
		args = append(args, "--privileged")
	}
	if s.Init {
		args = append(args, "--init")
	}
	args = append(args, s.DockerArgs...)

	// An image made by docker commit would hand on those that are not set.
	labels := map[string]string{"fleet.script": "", "fleet.gpus": "", "fleet.gpu-uuids": "", "fleet.port": ""}
	maps.Copy(labels, c.Labels.Pairs())
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		option("--label", name+"="+labels[name])
	}
	uuids, request := c.Labels.GPUUUIDs, ""
	if c.AllGPUs {
		request = "-1:;"
		option("--gpus", "all")
	} else if uuids != "" {
		request = "0:" + uuids + ";"
		option("--gpus", `"device=`+uuids+`"`)
	}

	env := slices.Concat(c.Env, s.Env, []string{"NVIDIA_VISIBLE_DEVICES=" + cmp.Or(uuids, "void")})
	if s.SeesEveryCard() {
		env = append(env, "CUDA_VISIBLE_DEVICES="+uuids)
	}
	file, exports, exported := carry(env)
	option("--env", exported...)
	return sh.Script{
		Text: CardsScript + createScript + text, Args: slices.Concat(args, []string{"--", c.Image}, c.Command),
		Vars: []sh.Var{{Name: "env_file", Value: file}, {Name: "env_exports", Value: exports}, {Name: "gpu_request", Value: request}},
	}
}

// carry keeps values off the command line: they go in an env file, or in
// docker's own environment if a line of such a file cannot hold them.
func carry(env []string) (file, exports string, exported []string) {
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if entry := name + "=" + values[name]; container.FitsEnvFile(values[name]) {
			file += entry + "\n"
		} else {
			exports, exported = exports+"export "+sh.Quote(entry)+"\n", append(exported, name)
		}
	}
	return file, exports, exported
}
