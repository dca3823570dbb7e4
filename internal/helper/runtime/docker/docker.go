//go:build linux

// Package docker runs a job in a container of an image.
package docker

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// An ImageContainer is the Runtime of a job that runs in an image.
type ImageContainer struct{ Container }

// New implements runtime.New.
func New(dirs hostdir.Dirs, spec job.Spec) runtime.Runtime {
	return &ImageContainer{Container{Dirs: dirs, Spec: spec}}
}

// Start implements runtime.Runtime.
func (c *ImageContainer) Start(ctx context.Context, _ runtime.Claim) (job.Start, error) {
	run := func(name string) error {
		created, err := Create(ctx, c.Spec, name)
		if err != nil {
			return err
		}
		return c.StartCreated(ctx, created.ID)
	}
	start, _, err := c.StartWith(ctx, run, func(Details) error { return nil }) // Create has checked the cards
	return start, err
}

// Create makes the container of a placed job under that name, and checks that it will have exactly its cards.
// After an error the container may be there.
func Create(ctx context.Context, spec job.Spec, name string) (Details, error) {
	home := os.Getenv("HOME")
	details, err := create(ctx, spec, name)
	if err != nil {
		return details, err
	}
	user, isNumber := numericUser(details.Config.User)
	if isNumber && slices.Contains(details.Config.Env, "HOME=/root") {
		// The image's home is closed to this user.
		if _, err := Call(ctx, "rm", "-v", details.ID); err != nil {
			return details, err
		}
		spec.Env = append([]string{"HOME=" + home}, spec.Env...)
		details, err = create(ctx, spec, name)
		if err != nil {
			return details, err
		}
	}
	if isNumber {
		_ = addAccount(ctx, details, user, spec.Person.Login, home) // a read-only container takes no file, and runs all the same
	}
	err = details.CheckCards(spec.Assigned.Access.ToolkitIDs, asksForAll(spec.Assigned))
	if err != nil || details.SeesEveryCard() {
		return details, err
	}
	return details, CheckCDI(ctx, details.Image, spec.Assigned.Access)
}

func create(ctx context.Context, spec job.Spec, name string) (Details, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cards := cardArgs(spec.Assigned.Access)
	if asksForAll(spec.Assigned) {
		cards = []string{"--gpus=all"}
	}
	err := WithLogCap(spec.Container.DockerArgs, func(capLog bool) error {
		flags := []string{"--name", name}
		if capLog {
			flags = append(flags, "--log-opt=max-size="+container.LogCapSize, "--log-opt=max-file="+container.LogCapFiles)
		}
		_, err := Output(CreateCommand(ctx, "docker", spec, flags, cards))
		return err
	})
	if err != nil {
		return Details{}, err
	}
	return Inspect(ctx, name)
}

// CreateCommand returns the call that makes a job's container, for docker or a program that takes its arguments.
// The job's own arguments go over flags, and cards go over those.
func CreateCommand(ctx context.Context, program string, spec job.Spec, flags, cards []string) *exec.Cmd {
	envFile, ownEnv := splitEnv(containerEnv(spec))
	args := []string{"create", "--env-file", "/dev/stdin"}
	for _, entry := range ownEnv {
		variable, _, _ := strings.Cut(entry, "=")
		args = append(args, "--env="+variable)
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(args, flags, createArgs(spec, os.Getenv("HOME"), cards))...)
	cmd.Env = append(os.Environ(), ownEnv...)
	cmd.Stdin = strings.NewReader(envFile)
	return cmd
}

func createArgs(spec job.Spec, home string, cards []string) (args []string) {
	c := spec.Container
	option := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag+"="+value)
			}
		}
	}
	for _, volume := range c.Volumes {
		if inHome, found := strings.CutPrefix(volume, "~"); found {
			volume = home + inHome
		}
		option("--volume", volume)
	}
	option("--workdir", string(spec.Dir))
	option("--publish", c.Ports...)
	option("--network", c.Network)
	option("--shm-size", c.ShmSize)
	option("--ulimit", c.Ulimits...)
	option("--user", c.User)
	option("--stop-signal", spec.Terminal.StopSignal())
	if c.Privileged {
		args = append(args, "--privileged")
	}
	if c.Init {
		args = append(args, "--init")
	}
	if spec.Terminal != nil {
		args = append(args, "--interactive", "--tty")
	}
	args = append(args, c.DockerArgs...)

	// An image made by docker commit would hand on those that are not set.
	labels := map[string]string{"fleet.script": "", "fleet.gpus": "", "fleet.gpu-uuids": "", "fleet.port": ""}
	maps.Copy(labels, container.LabelsOfSpec(spec).Pairs())
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		option("--label", name+"="+labels[name])
	}
	return slices.Concat(args, cards, []string{"--", c.Image}, spec.Command)
}

// asksForAll reports whether the toolkit is asked for "all". Cards that it does not serve are always given by path.
func asksForAll(assigned job.Assignment) bool {
	return assigned.AllGPUs && len(assigned.Access.Devices) == 0
}

// cardArgs returns the flags that give a container its cards.
func cardArgs(access job.Access) (args []string) {
	if len(access.ToolkitIDs) > 0 {
		args = append(args, `--gpus="device=`+strings.Join(access.ToolkitIDs, ",")+`"`)
	}
	for _, device := range access.Devices {
		args = append(args, "--device="+device)
	}
	for _, group := range access.Groups {
		args = append(args, "--group-add="+strconv.Itoa(group))
	}
	return args
}

func containerEnv(spec job.Spec) []string {
	cards := spec.Assigned.Access.ContainerEnv(spec.Container.SeesEveryCard())
	return slices.Concat(spec.Terminal.Env(), spec.Env, spec.Assigned.Env(), cards)
}

// splitEnv keeps values off the command line: they go in an env file, or in
// docker's own environment if a line of such a file cannot hold them.
func splitEnv(env []string) (file string, own []string) {
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if container.FitsEnvFile(values[name]) {
			file += name + "=" + values[name] + "\n"
		} else {
			own = append(own, name+"="+values[name])
		}
	}
	return file, own
}
