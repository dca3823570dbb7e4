package remote

import (
	"context"
)

// StartAhead starts a script that is about to be needed, so that its round trips pass beside other work. The next Converse,
// Pipe or Stream of the same script gets that session, with all that it has printed. If none comes soon, the session is closed.
// So s must change nothing until it is sent more, and must end when its stdin does.
func (c *Conn) StartAhead(s Script) {
	if !c.spares.wantsShell || c.login != nil || s.ForwardAgent {
		return
	}
	// The first spare shell is left to the script that the caller waits for.
	mayTakeSpare := c.watchdog.answered.Load()
	c.spares.aheadOf(s).fill(func() (shell, error) {
		marker := newMarker()
		source, err := markedSource(s, marker)
		if err != nil {
			return shell{}, err
		}
		if mayTakeSpare {
			if spare, input, ok := c.takeSpareShell(context.Background(), source); ok {
				return newShell(spare, marker, input), nil
			}
		}
		channel, err := c.transport.Start(context.Background(), evalLine(source), false)
		if err != nil {
			return shell{}, err
		}
		return newShell(channel, marker, source), nil
	})
}

// aheadOf returns the place of the session in which s is started ahead.
func (s *spares) aheadOf(script Script) *spare[shell] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ahead == nil {
		s.ahead = map[string]*spare[shell]{}
	}
	source := script.Source()
	if s.ahead[source] == nil {
		s.ahead[source] = new(spare[shell])
	}
	return s.ahead[source]
}

// takeAhead returns the session in which script was started ahead, if it was.
func (s *spares) takeAhead(ctx context.Context, script Script) (shell, bool) {
	s.mu.Lock()
	var started *spare[shell]
	if len(s.ahead) > 0 {
		started = s.ahead[script.Source()]
	}
	s.mu.Unlock()
	if started == nil {
		return shell{}, false
	}
	return started.take(ctx)
}

// DropAhead closes the sessions of StartAhead, for a caller that has changed what their scripts would find.
func (c *Conn) DropAhead() {
	c.spares.mu.Lock()
	defer c.spares.mu.Unlock()
	for _, started := range c.spares.ahead {
		started.close()
	}
}
