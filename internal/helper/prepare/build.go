//go:build linux

package prepare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime/compose"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
)

func findImages(ctx context.Context, names []string) protocol.ImageUsers {
	users := protocol.ImageUsers{}
	for _, name := range names {
		// Whatever else is wrong shows in the build or pull that follows.
		if user, err := docker.Call(ctx, "image", "inspect", "--format", "{{.Config.User}}", name); err == nil {
			users[name] = user
		}
	}
	return users
}

// A builder runs one Build.
type builder struct {
	protocol.Build
	stage job.Stage
	log   io.Writer
	env   []string // over the helper's own
	built protocol.Built
}

func build(ctx context.Context, s job.Stage, order protocol.Build, log io.Writer) (protocol.Built, error) {
	if err := stage.NoteBuilt(s); err != nil {
		return protocol.Built{}, err
	}
	// While this is there, the end of the stage waits a moment for Docker to end the build.
	building := path.Join(s.Dir, "building")
	if err := os.WriteFile(building, nil, 0o600); err != nil {
		return protocol.Built{}, err
	}

	b := &builder{Build: order, stage: s, log: log, env: []string{"BUILDKIT_PROGRESS=plain"}}
	if order.BuildKit {
		b.env = append(b.env, "DOCKER_BUILDKIT=1")
	}
	err := b.run(ctx)
	if _, hasRun := errors.AsType[*exec.ExitError](err); err != nil && !hasRun {
		_, _ = fmt.Fprintln(log, err)
	}
	if ctx.Err() == nil {
		_ = os.Remove(building)
	}
	b.built.Failed = err != nil
	return b.built, nil
}

func (b *builder) run(ctx context.Context) error {
	if b.Key != nil {
		key, err := readKey(ctx, b.Key.File)
		if err != nil {
			return err
		}
		b.built.NoKey = key.private == ""
		b.env = append(b.env, protocol.PublicKeyArgument+"="+key.public)
		if b.Key.Private != nil {
			return b.buildWithKey(ctx, key, *b.Key.Private)
		}
	}
	if b.Compose == nil {
		return b.follow(b.dockerBuild(ctx))
	}
	project := *b.Compose
	project.Variables = slices.Concat(b.env, project.Variables)
	return b.follow(compose.Command(ctx, project, append([]string{"-f", "-", "build"}, b.Args...)...))
}

func (b *builder) dockerBuild(ctx context.Context, options ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "docker", slices.Concat([]string{"build"}, options, b.Args)...)
	cmd.Env = slices.Concat(os.Environ(), b.env, b.Env)
	return cmd
}

// follow runs a build, and notes the containers of its steps: Compose 2 leaves that of a step
// which failed, with the build's arguments in it.
func (b *builder) follow(cmd *exec.Cmd) error {
	steps := lines.NewWriter(func(line string) {
		if id, ok := strings.CutPrefix(line, " ---> Running in "); ok {
			_ = stage.NoteBuilt(b.stage, strings.TrimSpace(id)) // the build has no room to go on either
		}
	})
	cmd.Stdout = io.MultiWriter(steps, b.log)
	cmd.Stderr = cmd.Stdout
	return cancellable(cmd).Run()
}
