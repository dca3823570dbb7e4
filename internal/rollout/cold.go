package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/lists"
)

// A hold is a job that is never started. It keeps the cards claimed while a cold run has no container.
type hold struct {
	id          string
	reservation backend.Reservation
	// host has a connection of its own, since shipping takes two sessions, and a host may allow no more.
	host *hosts.Host
}

// removeImage also removes the rollout's containers that use it. Their cards stay claimed for the next one.
func (h *hostRollout) removeImage(ctx context.Context) error {
	r := h.rollout
	h.Step("drop", "")
	if err := h.findOld(ctx, r.ContainerKeys); err != nil {
		return err
	}
	users, err := h.ownImageUsers(ctx)
	if err != nil {
		return err
	}
	if err := h.holdCards(ctx); err != nil {
		return err
	}
	h.noteRunning(RunningUnknown, "")
	if _, err := jobctl.StopOnHost(ctx, h.Host, h.conn, users, time.Duration(r.StopTimeout)); err != nil {
		return err
	}
	h.noteRunning(RunningNone, "")
	if err := h.Backend.Remove(ctx, h.conn, users); err != nil {
		return err
	}
	// Whatever is wrong with the image, the host is to get its container back.
	gone, err := docker.RemoveImage(ctx, h.Conn, r.Image)
	if err != nil {
		h.Warn("the run was not cold: " + err.Error())
	} else if !gone {
		h.Warn("the run was not cold: the image has another name on the host, or another is built on it")
	}
	return nil
}

// ownImageUsers returns the containers that use the image, and fails if one is not of this rollout.
func (h *hostRollout) ownImageUsers(ctx context.Context) ([]job.Job, error) {
	r := h.rollout
	handles, err := docker.ImageUsers(ctx, h.Conn, h.image.ID)
	if err != nil {
		return nil, err
	}
	users := lists.Filter(h.containers, func(j job.Job) bool { return slices.Contains(handles, j.Handle) })
	for _, j := range users {
		if !j.Managed || !j.Mine || j.Service != r.Name || !strings.HasPrefix(j.Name+".", r.Name+".") {
			return nil, hint.With(fmt.Errorf("--cold cannot remove %s, which the container %s uses", r.Image, j.Name),
				"time an image that nothing else uses")
		}
	}
	return users, nil
}

func (h *hostRollout) holdCards(ctx context.Context) error {
	spec := h.spec()
	spec.Needs = job.Needs{}
	spec.Replace = &job.Replace{Predecessor: h.old.ID}
	holder := h.Pool.NewHost(h.Target)
	request := backend.Request{LaunchRequest: protocol.LaunchRequest{Specs: []job.Spec{spec}}}
	reservation, err := launch.Claim(ctx, holder, request, h.rollout.Probe)
	if err != nil {
		holder.Disconnect()
		return err
	}
	h.hold = &hold{id: spec.ID, reservation: reservation, host: holder}
	return nil
}

func (h *hostRollout) releaseHold(ctx context.Context) {
	if h.hold == nil {
		return
	}
	clock.CleanUp(ctx, h.hold.reservation.Release)
	h.hold.host.Disconnect()
	h.hold = nil
}
