//go:build linux

package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/sh"
)

// The helper's commands besides spool.Command. Each takes a spool's folder.
const (
	CommandRevive = "queue-revive"
	CommandWorker = "queue-worker"
	CommandRunner = "queue-runner"
	CommandNews   = "queue-news"
	CommandAnswer = "queue-answer"
)

func openSpool(dirs hostdir.Dirs, args []string) (*store.Spool, error) {
	if len(args) == 0 {
		return nil, errors.New("the spool's folder is missing")
	}
	return store.Open(dirs, args[0])
}

// Revive is CommandRevive. It makes sure that there is a worker if there is work.
func Revive(dirs hostdir.Dirs, args []string) error {
	s, err := openSpool(dirs, args)
	if err != nil {
		return err
	}
	defer startNews(s) // after a cancel, where the worker had died
	return ensureWorker(s)
}

// startScript returns the spool's file "program". Runners of version 1 call it too, with their locks open.
func startScript(s *store.Spool) (string, error) {
	helper, err := os.Executable()
	if err != nil {
		return "", err
	}
	// Tasks are to get the login's PATH, also from a worker that another host has started.
	env := s.Dirs.Environment()
	for _, name := range []string{hostdir.VariablePrefix + "LOGIN_PATH", hostdir.VariablePrefix + "LOGIN_LOCALE"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	const script = `export %s
[ "$1" != answer ] || exec %s
[ "$1" = work ] || exit 0
exec %s </dev/null >/dev/null 2>&1 3<&- 4<&-
`
	call := func(command string) string { return sh.Quote(helper, protocol.Flag, command, s.Dir) }
	return fmt.Sprintf(script, sh.Quote(env...), call(CommandAnswer), call(CommandRevive)), nil
}

// ensureWorker returns when a worker has left this session and has its lock, or one that had it was woken.
func ensureWorker(s *store.Spool) error {
	switch {
	case s.HasWorker():
		s.Wake()
		return nil
	case s.IsOld(), !s.HasWork():
		return nil
	}
	return detach.Run(s.Dirs, detach.Command{Args: []string{CommandWorker, s.Dir}})
}

// startRunner returns when the runner has its run. claim is that of a task which has been placed.
func startRunner(s *store.Spool, order runnerOrder, claim ...*os.File) error {
	input, err := json.Marshal(order)
	if err != nil {
		return err
	}
	return detach.Run(s.Dirs, detach.Command{Args: []string{CommandRunner, s.Dir, order.Run.Job}, Input: input, Files: claim})
}
