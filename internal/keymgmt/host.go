package keymgmt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote"
)

// looseModesScript prints the paths for whose mode sshd may ignore authorized_keys (StrictModes).
const looseModesScript = `find -L ~ ~/.ssh ~/.ssh/authorized_keys -maxdepth 0 -perm /022 2>/dev/null | sed 's/^/loose /'`

var errLocalNeedsNoKey = errors.New("this machine is reached without SSH, and needs no key")

// A hostState is one host during a command on fleet's keys.
type hostState struct {
	*hosts.Host
	store  *keys.Store
	dryRun bool

	record    keys.Registration
	keyStates map[string]State // by keys.Text, as far as this command has seen
	lines     keys.Authorized
	report    HostKeys
	err       error
}

// A line's comment ends in a random mark, by which hosts that share the file are known.
var markedComment = regexp.MustCompile(`^fleet:\S*:([A-Z2-7]{12})$`)

func newComment() string {
	machine, _ := os.Hostname()
	return "fleet:" + strings.Join(strings.Fields(machine), "-") + ":" + rand.Text()[:12]
}

func markOf(line keys.Line) string {
	if match := markedComment.FindStringSubmatch(line.Comment); match != nil {
		return match[1]
	}
	return ""
}

func isRefusal(err error) bool {
	return remote.IsUnreachable(err) && remote.FailedStage(err) == remote.StageLogin
}

// findRecord finds the host in the record, without connecting.
func (s *hostState) findRecord(ctx context.Context) (err error) {
	if s.Target.IsLocal() {
		return hosts.Skip(errLocalNeedsNoKey)
	}
	s.record, err = s.Pool.Dialer.Registration(ctx, s.Target)
	s.record.Keys = s.store.Placements(s.record.Address)
	return err
}

// knownKeys are those of the store, and those on record whose private half is lost.
func (s *hostState) knownKeys() []string {
	var known []string
	for _, pair := range s.store.Pairs() {
		known = append(known, keys.Text(pair.Public))
	}
	for key := range s.record.Keys {
		if !slices.Contains(known, key) {
			known = append(known, key)
		}
	}
	return known
}

// inspect learns which of fleet's keys the host has, and leaves just those in s.record.
func (s *hostState) inspect(ctx context.Context) error {
	if _, err := s.Dial(ctx); err != nil {
		return err
	}
	s.Step("look", "")
	text, err := authorizedKeys.read(ctx, s.Conn)
	if err != nil {
		return err
	}
	s.lines = keys.Authorized(text)
	for _, key := range s.knownKeys() {
		placement := s.record.Keys[key]
		if line, listed := s.lines.Find(key); listed {
			s.record.Keys[key] = keys.Placement{Proven: placement.Proven, Mark: markOf(line)}
			s.keyStates[key] = Listed
			continue
		}
		// sshd may read it from another file. A try that fails counts against
		// the user's address, so only a key that once worked gets one.
		works := false
		if placement.Proven {
			works, err = s.accepts(ctx, key)
			if err != nil {
				return err
			}
		}
		s.keyStates[key] = Works
		if !works {
			s.keyStates[key] = Absent
			delete(s.record.Keys, key)
		}
	}
	return nil
}

// accepts reports whether the key alone logs in.
func (s *hostState) accepts(ctx context.Context, key string) (bool, error) {
	for _, pair := range s.store.Pairs() {
		if keys.Text(pair.Public) != key {
			continue
		}
		conn, err := s.Pool.Dialer.DialWith(ctx, s.Target, remote.DialOptions{OnlyKey: pair})
		if isRefusal(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		_ = conn.Close() // fails only if it is dead already
		return true, nil
	}
	return false, nil
}

// install registers pair, and proves it. The line gets the options of the one
// that it is to replace, so that a rotation lifts no restriction.
func (s *hostState) install(ctx context.Context, pair *keys.Pair) error {
	key := keys.Text(pair.Public)
	wanted := keys.Line{Key: key, Comment: newComment()}
	for _, other := range s.knownKeys() {
		if line, listed := s.lines.Find(other); listed && line.Options != "" {
			wanted.Options = line.Options
		}
	}
	placement, placed := s.record.Keys[key]
	if s.dryRun {
		s.report.Added = s.report.Added || !placed
		return nil
	}
	// The record goes first, so that no host has a key that it does not know of.
	s.record.Keys[key] = placement
	if err := s.store.Register(s.record); err != nil {
		return err
	}
	if !placed {
		s.Step("add", "")
		_, err := editAuthorized(ctx, s.Conn, false, func(lines keys.Authorized) keys.Authorized {
			s.lines = lines.With(wanted)
			return s.lines
		})
		if err != nil {
			return err
		}
		line, _ := s.lines.Find(key)
		placement.Mark = markOf(line)
		s.report.Added = true
		s.keyStates[key] = Listed
	}
	err := s.verifyLogin(ctx, pair)
	if !remote.IsUnreachable(err) && ctx.Err() == nil {
		placement.Proven = err == nil
	}
	s.record.Keys[key] = placement
	return errors.Join(err, s.store.Register(s.record))
}

// verifyLogin moves the host to a connection that pair alone has opened.
func (s *hostState) verifyLogin(ctx context.Context, pair *keys.Pair) error {
	s.Step("prove", "")
	key := keys.Text(pair.Public)
	err := s.switchLogin(ctx, func() (*remote.Conn, error) {
		return s.Pool.Dialer.DialWith(ctx, s.Target, remote.DialOptions{OnlyKey: pair})
	})
	switch {
	case err == nil:
		s.keyStates[key] = Works
	case isRefusal(err):
		s.keyStates[key] = Refused
		// Not wrapped, or the host would count as unreachable.
		return hint.With(errors.New("the key is in ~/.ssh/authorized_keys, but does not log in: "+err.Error()), "%s", s.refusalHint(ctx, pair))
	}
	return err
}

// switchLogin replaces the host's connection, if the new one runs commands.
func (s *hostState) switchLogin(ctx context.Context, dial func() (*remote.Conn, error)) error {
	conn, err := dial()
	if err != nil {
		return err
	}
	if _, err := conn.Run(ctx, sh.Script{Name: "check the login"}); err != nil {
		_ = conn.Close() // the first error says more
		return err
	}
	s.Disconnect()
	s.Conn = conn
	return nil
}

func (s *hostState) refusalHint(ctx context.Context, pair *keys.Pair) string {
	if s.Conn != nil {
		found, _ := hosts.AskFacts(ctx, s.Conn, sh.Script{Name: "look at modes", Text: looseModesScript}) // only for the hint
		if loose := found.All("loose"); len(loose) > 0 {
			return "sshd ignores keys that others could change; run there: chmod go-w " + sh.Quote(loose...)
		}
	}
	return fmt.Sprintf("sshd may read another file, take no %s key, or ask for more: "+
		"give its admin %s.pub, or do without the key there: 'fleet on %s keys revoke'",
		pair.Type(), pair.Path, s.Target.Name)
}

// remove takes keys off the host, and forgets them once they are seen to fail.
func (s *hostState) remove(ctx context.Context, unwanted []string) error {
	s.Step("remove", "")
	_, err := editAuthorized(ctx, s.Conn, s.dryRun, func(lines keys.Authorized) keys.Authorized {
		return lines.Without(func(line keys.Line) bool { return slices.Contains(unwanted, line.Key) })
	})
	s.report.Removed = err == nil
	if err != nil || s.dryRun {
		return err
	}
	for _, key := range unwanted {
		if works, err := s.accepts(ctx, key); err != nil {
			return err
		} else if works {
			s.keyStates[key] = Works
			s.report.Removed = false
			s.record.Keys[key] = keys.Placement{Proven: true}
			return errors.Join(hint.With(errors.New("the key is out of ~/.ssh/authorized_keys, and still logs in"),
				"take it out of the other place where sshd looks (AuthorizedKeysFile, AuthorizedKeysCommand), and run this again"),
				s.store.Register(s.record))
		}
		s.keyStates[key] = Absent
		delete(s.record.Keys, key)
	}
	return s.store.Register(s.record)
}
