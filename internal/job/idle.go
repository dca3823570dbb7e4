package job

import "time"

const (
	// NeverIdle is the IdleTimeout of a job that is not to have the default either.
	NeverIdle time.Duration = -1
	// shellIdleTimeout is the default for a shell. It counts only while the shell waits at its prompt, with nobody connected.
	shellIdleTimeout = 2 * time.Hour
)

// IdleLimit returns how long the job's cards may do nothing; 0 for ever.
func (s Spec) IdleLimit() time.Duration {
	if s.IdleTimeout == 0 && s.Terminal != nil && s.Terminal.IsShell {
		return shellIdleTimeout
	}
	return max(s.IdleTimeout, 0)
}
