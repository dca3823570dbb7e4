package kept

import (
	"context"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/fleet/fleet/remote/internal/login"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

// keeperFlag is the one argument of a keeper.
const keeperFlag = "--keep-connections"

// mayRunAgain is set in a program that calls Init.
var mayRunAgain bool

// Init does a keeper's whole work if args are a keeper's, and then returns true. Only a program that calls it starts keepers.
func Init(args []string) (wasKeeper bool) {
	mayRunAgain = isSupported
	if !slices.Equal(args, []string{keeperFlag}) {
		return false
	}
	leaveTerminal := shareTerminal()
	orders := gob.NewDecoder(os.Stdin) //nolint:forbidigo // a pipe from its command
	var s setup
	if orders.Decode(&s) != nil {
		return true
	}
	k := newKeeper(s)
	k.serveCommand(orders)
	k.awaitLogins(leaveTerminal())
	return true
}

type keeper struct {
	setup
	command *sender
	config  *sshconfig.Resolver
	dialer  *login.Dialer

	life      context.Context
	end       context.CancelFunc
	logins    sync.WaitGroup
	dials     registry[context.CancelFunc]
	questions registry[chan answer]
}

func newKeeper(s setup) *keeper {
	k := &keeper{setup: s, command: newSender(os.Stdout)} //nolint:forbidigo // a pipe to its command
	k.life, k.end = context.WithCancel(context.Background())
	warn := func(format string, args ...any) { send(k.command, event{Warning: fmt.Sprintf(format, args...)}) }
	logf := func(format string, args ...any) { send(k.command, event{Log: fmt.Sprintf(format, args...)}) }
	var user *prompt.User
	if s.CanAsk {
		user = prompt.NewUser(k)
	}
	o := s.Options
	k.config = sshconfig.NewResolver(sshconfig.Options{
		ConfigFile: o.ConfigFile, DefaultUser: o.DefaultUser, IdentityFiles: o.IdentityFiles, Warn: warn,
	})
	k.dialer = login.NewDialer(k.config, user, login.Options{
		AcceptNew: o.AcceptNew, KeepAgent: true, Timeout: o.Timeout, Warn: warn, Logf: logf,
	})
	for _, wanted := range s.Expected {
		k.dialer.Expect(wanted)
	}
	return k
}

// serveCommand returns when the command has gone. No login begins after that.
func (k *keeper) serveCommand(orders *gob.Decoder) {
	whileThere, cancel := context.WithCancel(k.life)
	defer cancel()
	for {
		var o order
		if orders.Decode(&o) != nil {
			return
		}
		switch {
		case o.Dial != nil:
			ctx, cancel := context.WithCancel(whileThere)
			remove := k.dials.add(o.ID, cancel)
			context.AfterFunc(ctx, remove)
			k.logins.Go(func() { k.logInAndKeep(ctx, o.ID, o.Dial) })
		case o.Answer != nil:
			k.questions.with(o.ID, func(answers chan answer) { answers <- *o.Answer })
		case o.IsOver:
			k.dials.with(o.ID, func(cancel context.CancelFunc) { cancel() })
		}
	}
}

// awaitLogins returns when no login is left.
func (k *keeper) awaitLogins(end <-chan os.Signal) {
	go func() {
		<-end
		k.end()
	}()
	k.logins.Wait()
	k.dialer.Close()
}

// logInAndKeep returns when the login has ended. ctx lasts until the command has attached to it, or given it up.
func (k *keeper) logInAndKeep(ctx context.Context, id int, hops []login.Hop) {
	socket := k.Folder.newSocket()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: socket})
	if err != nil {
		send(k.command, event{ID: id, Log: err.Error(), Result: &result{}})
		return
	}
	defer listener.Close()
	for _, hop := range hops {
		k.config.Set(hop.Request, hop.Settings)
	}
	onSilent := func() { send(k.command, event{ID: id, IsSilent: true}) }
	conn, spent, err := k.dialer.Dial(ctx, hops[0].Request, login.KeyChoice{}, onSilent)
	if err != nil {
		send(k.command, event{ID: id, Result: &result{Failure: failureOf(err), Spent: spent}})
		return
	}
	// Only now, since the login may have added the host's key.
	link := k.Folder.link(hops[0].Settings, k.dialer.Describe(hops))
	kept := publish(conn, listener, link, k.Options.KeepFor)
	context.AfterFunc(ctx, kept.use())
	send(k.command, event{ID: id, Result: &result{Socket: socket, Spent: spent}})
	kept.serve(k.life)
}

func (k *keeper) ask(ctx context.Context, kind questionKind, text string) (answer, error) {
	id, answers := k.questions.newID(), make(chan answer, 1)
	defer k.questions.add(id, answers)()
	send(k.command, event{ID: id, Question: &question{kind, text}})
	select {
	case given := <-answers:
		return given, given.Failure.err()
	case <-ctx.Done():
		send(k.command, event{ID: id, IsWithdrawn: true})
		return answer{}, context.Cause(ctx)
	}
}

// Secret implements prompt.Terminal.
func (k *keeper) Secret(ctx context.Context, text string) (string, error) {
	given, err := k.ask(ctx, askSecret, text)
	return given.Text, err
}

// Line implements prompt.Terminal.
func (k *keeper) Line(ctx context.Context, text string) (string, error) {
	given, err := k.ask(ctx, askLine, text)
	return given.Text, err
}

// Confirm implements prompt.Terminal.
func (k *keeper) Confirm(ctx context.Context, text string) (bool, error) {
	given, err := k.ask(ctx, askYesOrNo, text)
	return given.IsYes, err
}
