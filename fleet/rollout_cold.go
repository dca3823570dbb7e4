package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/oldlaunch"
)

// chill removes the image, and with it the rollout's containers that use it.
// Their cards stay claimed for the next one.
func (b *berth) chill(ctx context.Context) error {
	r := b.rollout
	b.Step("drop", "")
	if err := b.findOld(ctx, r.ContainerKeys); err != nil {
		return err
	}
	handles, err := docker.ImageUsers(ctx, b.Conn, b.image.ID)
	if err != nil {
		return err
	}
	users := filter(b.jobs, func(j Job) bool { return slices.Contains(handles, j.Handle) })
	for _, j := range users {
		if !j.Managed || !j.Mine || j.Service != r.Name || !strings.HasPrefix(j.Name+".", r.Name+".") {
			return hint.With(fmt.Errorf("--cold cannot remove %s, which the container %s uses", r.Image, j.Name), "time an image that nothing else uses")
		}
	}

	// On a connection of its own: shipping takes two sessions, and a host may allow no more.
	b.holder = b.Pool.NewHost(b.Target)
	conn, err := b.holder.Connect(ctx)
	if err != nil {
		return err
	}
	b.hold, err = oldlaunch.Reserve(ctx, conn.Conn, b.ProbeOptions(r.Probe), func(gpuprobe.Snapshot) ([]oldlaunch.Job, error) {
		return []oldlaunch.Job{{ID: job.NewID(), Name: r.Name, User: b.old.User, Replaces: b.old.ID}}, nil // never started
	})
	if err != nil {
		return err
	}
	b.noteRunning(RunningUnknown, "")
	if _, err := jobctl.StopOnHost(ctx, b.Host, b.session, users, time.Duration(r.StopTimeout)); err != nil {
		return err
	}
	b.noteRunning(RunningNone, "")
	if err := (docker.Runner{}).Remove(ctx, b.session, users); err != nil {
		return err
	}
	// Whatever is wrong with the image, the host is to get its container back.
	if gone, err := docker.RemoveImage(ctx, b.Conn, r.Image); err != nil {
		b.Warn("the run was not cold: " + err.Error())
	} else if !gone {
		b.Warn("the run was not cold: the image has another name on the host, or another is built on it")
	}
	return nil
}

// letGo ends the claim that chill made.
func (b *berth) letGo(ctx context.Context) {
	if b.hold != nil {
		_ = b.hold.Release(context.WithoutCancel(ctx)) // it lapses by itself too
	}
	if b.holder != nil {
		b.holder.Disconnect()
	}
	b.hold, b.holder = nil, nil
}
