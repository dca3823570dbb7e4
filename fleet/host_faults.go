package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/oldlaunch"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// shortLockTimeout is how long a launch waits for a host's launch lock while another host could serve.
const shortLockTimeout = 2 * time.Second

const lockWarning = "another client held its launch lock, so other hosts went first"

// limitLockWait makes the next claim give up soon if there is an alternative, but only once for a host.
// The time that preparing took is added, since it would be spent again elsewhere.
func (h *host) limitLockWait(hasAlternative bool, preparing time.Duration) {
	h.lockTimeout = 0
	if hasAlternative && !h.wasLocked {
		h.lockTimeout = shortLockTimeout + preparing
	}
}

// yieldsToLock reports whether err only says that limitLockWait has cut a claim short. Other hosts then go first.
func (h *host) yieldsToLock(err error) bool {
	if h.lockTimeout == 0 || !errors.Is(err, oldlaunch.ErrLocked) {
		return false
	}
	h.wasLocked = true
	return true
}

// explainDisk names the disk, if a full one is behind the failure of a launch.
func (h *host) explainDisk(ctx context.Context, err error) error {
	if h.conn == nil || statusOf(err) != Failed || errors.Is(err, oldlaunch.ErrLocked) {
		return err
	}
	return disk.Explain(ctx, h.fleet.HostOf(h.conn), err)
}

// isHostsFault reports whether a launch that failed with err might succeed on another host.
func isHostsFault(err error) bool {
	return remote.IsUnreachable(err) || workspace.IsHostsFault(err) || disk.IsFull(err) || errors.Is(err, oldlaunch.ErrCannotClaim)
}
