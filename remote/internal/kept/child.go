package kept

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/master"
)

// errNoKeeper says that the command has to log in by itself.
var errNoKeeper = errors.New("no connection can be kept")

// A child is a command's own keeper, as the command sees it.
type child struct {
	Command
	stdin  io.Closer
	orders *sender

	life      context.Context
	end       context.CancelFunc
	asking    sync.WaitGroup
	dials     registry[pendingDial]
	questions registry[context.CancelFunc]
}

type pendingDial struct {
	onSilent func()
	result   chan result
}

func startChild(command Command, s setup) (*child, error) {
	process := exec.Command(ownProgram(), keeperFlag)
	process.Args[0] = "fleet"
	stdin, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	c := &child{Command: command, stdin: stdin, orders: newSender(stdin), life: life, end: end}
	go func() {
		c.listen(gob.NewDecoder(stdout))
		end()
		_ = process.Wait() // only so that it leaves no zombie
	}()
	send(c.orders, s)
	return c, nil
}

func (c *child) listen(events *gob.Decoder) {
	for {
		var e event
		if events.Decode(&e) != nil {
			return
		}
		if e.Log != "" {
			c.Logf("%s", e.Log)
		}
		switch {
		case e.Warning != "":
			c.Warn("%s", e.Warning)
		case e.IsSilent:
			c.dials.with(e.ID, func(dial pendingDial) { dial.onSilent() })
		case e.Result != nil:
			c.dials.with(e.ID, func(dial pendingDial) { dial.result <- *e.Result })
		case e.Question != nil:
			ctx, cancel := context.WithCancel(c.life)
			context.AfterFunc(ctx, c.questions.add(e.ID, cancel))
			c.asking.Go(func() {
				defer cancel()
				send(c.orders, order{ID: e.ID, Answer: c.ask(ctx, *e.Question)})
			})
		case e.IsWithdrawn:
			c.questions.with(e.ID, func(cancel context.CancelFunc) { cancel() })
		}
	}
}

func (c *child) ask(ctx context.Context, q question) *answer {
	var given answer
	var err error
	switch q.Kind {
	case askSecret:
		given.Text, err = c.User.Secret(ctx, q.Text)
	case askLine:
		given.Text, err = c.User.Line(ctx, q.Text)
	case askYesOrNo:
		given.IsYes, err = c.User.Confirm(ctx, q.Text)
	}
	given.Failure = failureOf(err)
	return &given
}

// logIn has the keeper make a new login, and attaches to it. The keeper sees to the time-out.
func (c *child) logIn(ctx context.Context, hops []login.Hop, onSilent func()) (*master.Client, time.Duration, error) {
	id, dial := c.dials.newID(), pendingDial{onSilent, make(chan result, 1)}
	defer c.dials.add(id, dial)()
	send(c.orders, order{ID: id, Dial: hops})
	defer send(c.orders, order{ID: id, IsOver: true})
	var r result
	select {
	case r = <-dial.result:
	case <-c.life.Done():
	case <-ctx.Done():
		return nil, 0, context.Cause(ctx)
	}
	if r.Failure != nil {
		return nil, r.Spent, r.Failure.err()
	}
	if r.Socket == "" {
		return nil, 0, errNoKeeper
	}
	client, err := master.Attach(ctx, r.Socket, func() error { return nil })
	if err != nil {
		return nil, 0, errNoKeeper
	}
	return client, r.Spent, nil
}

// close lets the keeper go on alone. It returns once no question has the terminal, which may have its echo turned off.
func (c *child) close() {
	_ = c.stdin.Close()
	c.end()
	c.asking.Wait()
}
