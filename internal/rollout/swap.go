package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/sh"
)

var errUnderWay = hint.With(errors.New("another rollout of that name is under way here"), "run it again when that one has ended")

// swap claims the cards, and has the host replace the container.
func (h *hostRollout) swap(ctx context.Context) error {
	h.Step("claim", "")
	if err := h.findOld(ctx, h.rollout.ContainerKeys); err != nil {
		return err
	}
	request := backend.Request{LaunchRequest: protocol.LaunchRequest{Specs: []job.Spec{h.spec()}}}
	reservation, err := launch.Claim(ctx, h.Host, request, h.rollout.Probe)
	h.releaseHold(ctx)
	if err != nil {
		// The cards may have gone to another rollout of the name, and the old container with them.
		if again := h.findOld(ctx, config.ContainerKeys{}); errors.Is(again, errUnderWay) {
			return again
		}
		return err
	}

	if ctx.Err() != nil {
		clock.CleanUp(ctx, reservation.Release)
		return ctx.Err()
	}
	// After Ctrl-C the host still has to say which container it was left with.
	lasting := context.WithoutCancel(ctx)
	spec := reservation.Specs()[0]
	conn := h.conn
	defer context.AfterFunc(ctx, func() { cancelSwap(lasting, conn, spec) })()
	starts, err := reservation.Start(lasting, func(step string) { h.Step(step, "") })
	if err != nil {
		h.noteRunning(RunningUnknown, "")
		return hint.With(err, "the host finishes the swap, or goes back, by itself; 'fleet ps' shows which")
	}
	swap := starts[0].Swap
	if swap == nil {
		return hint.With(errors.New(starts[0].Failure), "roll out again")
	}
	h.noteSwap(spec, *swap)
	swap.Output = docker.RedactEnv(swap.Output, slices.Concat(h.dotenv, h.rollout.Env))
	return explainFault(spec, *swap)
}

// cancelSwap makes the host go back to the old container, unless the new one gets ready first.
func cancelSwap(ctx context.Context, conn hostconn.Host, spec job.Spec) {
	script := sh.Script{Name: "cancel the swap", Text: `umask 0 && mkdir -p "$shared_dir/rollouts/$1/$2"`, Args: []string{spec.Name, spec.ID}}
	_, _ = conn.Run(ctx, conn.Script(script)) // else the swap comes to its own end
}

func (h *hostRollout) noteSwap(spec job.Spec, swap job.Swap) {
	if samples := h.outcome.Samples; len(samples) > 0 {
		last := &samples[len(samples)-1]
		last.Stop = plausible(swap.Stop)
		last.Start = plausible(swap.Start)
		last.Ready = plausible(swap.Ready)
		last.OK = swap.Fault == ""
	}
	switch swap.Survivor {
	case job.SurvivorUntouched:
	case job.SurvivorNew:
		h.swapped = true
		h.noteRunning(RunningNew, h.rollout.Image, startedIn(swap.Container, spec.Job()))
	case job.SurvivorRestarted, job.SurvivorCopy:
		which := RunningOld
		if h.swapped {
			which = RunningNew // an earlier run of this rollout started it
		}
		h.noteRunning(which, h.old.Image, startedIn(swap.Container, h.old))
	case job.SurvivorNone:
		h.noteRunning(RunningNone, "")
	default:
		h.noteRunning(RunningUnknown, "")
	}
	if swap.Survivor == job.SurvivorCopy {
		h.Warn("the old " + h.old.Name + " was removed once it had stopped, so what runs is a fresh container with its image and settings")
	}
}

// plausible drops a time that no host can have measured.
func plausible(seconds *float64) *float64 {
	if seconds != nil && *seconds < 0 {
		return nil
	}
	return seconds
}

// startedIn returns j as it runs, since just now, in the container with that id.
func startedIn(id string, j job.Job) job.Job {
	j.Handle = id
	j.State = job.Running
	j.Started = time.Now()
	if !j.Managed {
		j.ID = container.ShortID(id)
	}
	return j
}

// explainFault returns why a swap failed, with the next step; nil if it did not.
func explainFault(spec job.Spec, swap job.Swap) error {
	const correctKeys = "correct its keys or flags, and roll out again"
	problem, next := "the swap failed", "'fleet logs "+spec.Name+"' shows all its output"
	switch swap.Fault {
	case "":
		return nil
	case job.SwapUnderWay:
		return errUnderWay
	case job.SwapCancelled:
		return context.Canceled
	case job.SwapDockerAway:
		problem = "Docker stopped answering during the swap"
		next = "the cards stay claimed; when Docker is back, 'fleet ps' shows what runs"
	case job.SwapCannotLock:
		problem = "cannot lock the name " + spec.Name
		next = "/var/tmp/fleet/rollouts must be a folder of mode 0777"
	case job.SwapImageChanged:
		problem = spec.Image() + " became another image during the rollout"
		next = "run it again, or name the image by its digest"
	case job.SwapCannotCopy:
		problem = "the old container removes itself when it stops, and Docker would not make another like it"
		next = "stop it with --stop, and roll out again"
	case job.SwapCannotCreate:
		problem = "Docker would not create the new container"
		next = correctKeys
	case job.SwapCannotStart:
		problem = "Docker would not start the new container"
		next = correctKeys
	case job.SwapCannotStop:
		problem = "the old container would not stop"
		next = "try 'docker stop " + spec.Name + "' on the host"
	case job.SwapNewStopped:
		problem = "the new container was stopped before it was ready"
		next = "roll out again"
	case job.SwapNotReady:
		problem = fmt.Sprintf("the new container was not ready in %s", spec.Replace.ReadyTimeout)
		next += "; --ready-timeout waits longer"
	case job.SwapNewEnded:
		if swap.ExitCode != nil {
			problem = fmt.Sprintf("the new container ended with exit code %d", *swap.ExitCode)
		} else {
			problem = "the new container ended, and removed itself"
			next = "take --rm out of docker_args to keep its output"
		}
	}
	if swap.Output != "" {
		problem += ":\n" + swap.Output
	}
	return hint.With(errors.New(problem), "%s", cmp.Or(swap.Hint, next))
}
