package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/spool"
)

// pause also reaches the batch's hosts that are not named, since it harms no task there.
func (d directDispatcher) pause(ctx context.Context) error {
	hasSpool := func(s *batchHost) bool { return s.session != nil && s.spoolID != "" }
	isSilent := func(s *batchHost) bool { return s.session == nil }
	if !slices.ContainsFunc(d.batchHosts, hasSpool) && !slices.ContainsFunc(d.batchHosts, isSilent) {
		return hint.Usage(errors.New("none of these hosts has the batch "+d.file.Name), "name its hosts with 'fleet on SET'")
	}
	d.eachHost(hasSpool, func(s *batchHost) error {
		s.step("pause")
		if err := s.session.Pause(ctx); err != nil {
			return err
		}
		return s.ask(ctx, new(spool.Orders))
	})
	return nil
}

// All that follows needs the batch's lock.

// planResume has the host's next orders lift a pause or a cancel that it has now. One that comes later is meant for this client too.
func (s *batchHost) planResume() { s.mustResume = s.status.Paused || s.status.Cancelled }

func (s *batchHost) isPaused() bool { return s.session != nil && s.status.Paused && !s.mustResume }

func (b *batch) isPaused() bool {
	return slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.isPaused() && s.tally.waiting > 0 })
}

// notePause warns a client that follows the batch when somebody has paused it.
func (b *batch) notePause() {
	isPaused := b.dispatcher.isPaused()
	if isPaused && !b.wasPaused {
		b.Observer.Warn(fmt.Sprintf("%s has been paused; this command ends with the tasks that run", b.file.Name))
	}
	b.wasPaused = isPaused
}
