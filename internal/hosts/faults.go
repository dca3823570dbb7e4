package hosts

import (
	"context"
	"errors"
	"time"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// shortLockTimeout is how long a launch waits for a host's launch lock while another host could serve.
const shortLockTimeout = 2 * time.Second

// LockWarning is said of a host that was passed over because of LimitLockWait.
const LockWarning = "another client held its launch lock, so other hosts went first"

// LimitLockWait makes the next claim give up soon if there is an alternative, but only once for a host.
// The time that preparing took is added, since it would be spent again elsewhere.
func (h *Host) LimitLockWait(hasAlternative bool, preparing time.Duration) {
	h.lockTimeout = 0
	if hasAlternative && !h.WasLocked {
		h.lockTimeout = shortLockTimeout + preparing
	}
}

// LockTimeout returns what LimitLockWait has set; 0 for the longest.
func (h *Host) LockTimeout() time.Duration { return h.lockTimeout }

// YieldsToLock reports whether err only says that LimitLockWait has cut a claim short. Other hosts then go first.
func (h *Host) YieldsToLock(err error) bool {
	if h.lockTimeout == 0 || protocol.KindOf(err) != protocol.Locked {
		return false
	}
	h.WasLocked = true
	return true
}

// ExplainDisk names the disk, if a full one is behind the failure of a launch.
func (h *Host) ExplainDisk(ctx context.Context, err error) error {
	if h.Conn == nil || StatusOf(err) != Failed || protocol.KindOf(err) == protocol.Locked {
		return err
	}
	return disk.Explain(ctx, h.Pool.HostOf(h.Conn), err)
}

// IsHostFault reports whether a launch that failed with err might succeed on another host.
func IsHostFault(err error) bool {
	kind := protocol.KindOf(err)
	return kind == protocol.HostFault || kind == protocol.Locked ||
		remote.IsUnreachable(err) || workspace.IsHostFault(err) || disk.IsFull(err) || bootstrap.IsUnfit(err)
}

// ErrNoFreeGPU says that nothing was started, for want of free cards.
var ErrNoFreeGPU = errors.New("nothing was started")
