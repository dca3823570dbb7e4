//go:build linux

package swap

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/job"
)

// nameTimeout is how long a new container that removes itself may keep the name.
const nameTimeout = 10 * time.Second

// goBack ends the new container, and starts the old one again if this swap has stopped it.
func (s *swap) goBack(ctx context.Context) job.Survivor {
	s.step("undo")
	if !s.endNew(ctx) {
		return job.SurvivorNew
	}
	s.result.Container = ""
	if s.old.ID == "" {
		return job.SurvivorNone
	}
	_ = s.engine.rename(ctx, s.old.ID, s.name()) // fails if it has the name still, or has gone
	switch {
	case !s.oldRan():
		return job.SurvivorNone
	case s.isRunning(ctx, s.old.ID) && !s.isDockerAway:
		if s.askedToStop {
			os.Remove(s.stopMark(s.old.ID))
		}
		return job.SurvivorUntouched
	case !s.askedToStop:
		return job.SurvivorNone
	case exists(s.stopMark(s.new.ID)): // whoever stopped the new one wants the cards
		s.result.Fault = job.SwapNewStopped
		return job.SurvivorNone
	}

	os.Remove(s.stopMark(s.old.ID))
	id, err := s.restartOld(ctx)
	if err != nil {
		s.result.Output = supervisor.LastLines(s.result.Output, 9) + "\nthe old one: " + supervisor.LastLines(err.Error(), 3)
		return job.SurvivorNone
	}
	s.result.Container = id
	s.handClaimBack(id)
	if id != s.old.ID {
		return job.SurvivorCopy
	}
	return job.SurvivorRestarted
}

// endNew reports whether the new container is known not to run. One that has run stays, with its log.
func (s *swap) endNew(ctx context.Context) bool {
	if s.result.Start == nil {
		id := s.new.ID
		if id == "" {
			id = s.temporaryName()
		}
		_ = s.engine.remove(ctx, id) // it may never have been made
		return !s.isRunning(ctx, id)
	}
	if details, err := s.engine.inspect(ctx, s.new.ID); err == nil && s.result.Fault == job.SwapNewEnded {
		s.result.ExitCode = &details.State.ExitCode
	}
	log := supervisor.LastLines(s.engine.lastLines(ctx, s.new.ID), 8)
	s.result.Output = strings.TrimSpace(log + "\n" + supervisor.LastLines(s.result.Output, 4))
	// Both fail for one that has removed itself.
	_ = s.engine.rename(ctx, s.new.ID, s.temporaryName())
	_ = s.engine.kill(ctx, s.new.ID)
	return !s.isRunning(ctx, s.new.ID)
}

// restartOld returns the id of the old container, or of its copy, once that has lasted a moment.
func (s *swap) restartOld(ctx context.Context) (string, error) {
	id := s.old.ID
	// A "clean" may have removed it while it was stopped.
	if _, err := s.engine.inspect(ctx, id); errors.Is(err, docker.ErrNoContainer) || s.oldRemovesItself() {
		s.awaitFreeName(ctx)
		if err := s.engine.createCopy(ctx, s.old, s.name()); err != nil {
			return "", err
		}
		id = s.name()
	}
	if err := s.startOld(ctx, id); err != nil {
		return "", err
	}
	time.Sleep(minimumLife)
	if !s.isRunning(ctx, id) {
		return "", errors.New("it ended at once")
	}
	details, err := s.engine.inspect(ctx, id)
	if err != nil { // Docker has gone away, and the container may run
		details.ID = id
	}
	s.adopt(details)
	return details.ID, nil
}

// startOld checks the old container's cards as it would a new one's, since Docker looks them up at every start.
func (s *swap) startOld(ctx context.Context, id string) error {
	access := s.spec.Assigned.InheritedAccess
	if err := s.engine.checkNodes(ctx, id, access); err != nil {
		return err
	}
	if err := s.engine.start(ctx, id); err != nil {
		return err
	}
	err := s.engine.checkNodes(ctx, id, access)
	if err != nil {
		return errors.Join(err, s.engine.kill(ctx, id))
	}
	return nil
}

func (s *swap) awaitFreeName(ctx context.Context) {
	for deadline := time.Now().Add(nameTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if holder, _ := s.holderOfName(ctx); holder.ID == "" {
			return
		}
	}
}

// handClaimBack makes the claim that of the old job, which now runs in the container with that id.
func (s *swap) handClaimBack(id string) {
	text := s.claim.Text()
	text.Job = s.replace.OldJob
	text.GPUUUIDs = s.spec.Assigned.Inherited
	if text.Job == container.ShortID(s.old.ID) { // a container without labels goes by its own id
		text.Job = container.ShortID(id)
	}
	if job.IsID(text.Job) {
		_ = s.claim.Rewrite(text) // else the cards stay claimed under the new job's id
	}
}
