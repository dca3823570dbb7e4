// Package kept keeps logins open after a command, as ssh's ControlPersist does.
//
// A command that needs a new login starts a keeper, which is this program run again. The keeper logs in with the
// command's environment and asks its questions through it. It then serves each login on a socket of its own, which
// later commands find by a link that is named after all that the login depends on.
package kept

import (
	"encoding/gob"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

// A setup is a command's first message to its keeper.
type setup struct {
	Options  Options
	Folder   folder
	CanAsk   bool
	Expected []sshconfig.Request
}

// Options are those of the command that logs in.
type Options struct {
	KeepFor       time.Duration // after a login's last use
	Timeout       time.Duration
	AcceptNew     bool
	ConfigFile    string
	DefaultUser   string
	IdentityFiles []string
}

// An order is a later message to the keeper. ID is that of a dial, or with an Answer that of a question.
type order struct {
	ID     int
	Dial   []login.Hop
	Answer *answer
	// IsOver says that the command has given the dial up, or has attached to its socket.
	IsOver bool
}

// An event is a message from the keeper. ID is that of a dial, or of a question.
type event struct {
	ID           int
	Warning, Log string
	IsSilent     bool
	Result       *result
	Question     *question
	IsWithdrawn  bool
}

// A result has a Failure or a Socket. With neither, no socket could be made, and no login was tried.
type result struct {
	Socket  string
	Failure *failure
	Spent   time.Duration
}

type questionKind int

const (
	askSecret questionKind = iota
	askLine
	askYesOrNo
)

type question struct {
	Kind questionKind
	Text string
}

type answer struct {
	Text    string
	IsYes   bool
	Failure *failure
}

// A failure is an error on its way between the two.
type failure struct {
	Message, Hint string
	Stage         login.Stage
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{err.Error(), hint.Of(err), login.FailedStage(err)}
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	err := login.AtStage(f.Stage, errors.New(f.Message))
	if f.Hint != "" {
		return hint.With(err, "%s", f.Hint)
	}
	return err
}

// A sender is safe for concurrent use.
type sender struct {
	mu      sync.Mutex
	encoder *gob.Encoder
}

func newSender(to io.Writer) *sender { return &sender{encoder: gob.NewEncoder(to)} }

// send drops errors: an end that has gone shows in what is read from it.
func send[T any](s *sender, message T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.encoder.Encode(message)
}

// A registry has what is under way, by its id.
type registry[T any] struct {
	mu     sync.Mutex
	lastID int
	byID   map[int]T
}

func (r *registry[T]) newID() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	return r.lastID
}

func (r *registry[T]) add(id int, value T) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID = map[int]T{}
	}
	r.byID[id] = value
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.byID, id)
	}
}

// with calls use if the id is still under way.
func (r *registry[T]) with(id int, use func(T)) {
	r.mu.Lock()
	value, found := r.byID[id]
	r.mu.Unlock()
	if found {
		use(value)
	}
}
