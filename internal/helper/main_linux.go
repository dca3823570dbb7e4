package helper

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/fleet/fleet/internal/helper/edits"
	"github.com/fleet/fleet/internal/helper/enter"
	"github.com/fleet/fleet/internal/helper/inside"
	"github.com/fleet/fleet/internal/helper/prepare"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/queue"
	"github.com/fleet/fleet/internal/helper/sbatch"
	"github.com/fleet/fleet/internal/helper/sif"
	"github.com/fleet/fleet/internal/helper/terminal"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/spool"
)

// A command gets the arguments after its name.
type command func(dirs hostdir.Dirs, args []string) error

var commands = map[string]command{
	protocol.CommandStage:    prepare.Main,
	protocol.CommandLaunch:   launch,
	protocol.CommandWait:     wait,
	protocol.CommandAttach:   attach,
	protocol.CommandEnter:    enter.Main,
	protocol.CommandTerminal: terminal.Main,
	protocol.CommandEdits:    edits.Main,
	protocol.CommandRelay:    inside.Relay,
	protocol.CommandSIF:      sif.Main,
	protocol.CommandSbatch:   sbatch.Main,
	protocol.CommandWatch:    sbatch.StartWatcher,
	sbatch.CommandWatcher:    sbatch.Watch,
	commandSupervise:         supervise,
	spool.Command:            queue.Serve,
	queue.CommandRevive:      queue.Revive,
	queue.CommandWorker:      queue.Work,
	queue.CommandRunner:      queue.RunTask,
	queue.CommandNews:        queue.SendNews,
	queue.CommandAnswer:      queue.Answer,
}

// Main runs the command that args name after protocol.Flag, and returns the exit code.
func Main(args []string) int {
	if len(args) < 2 || commands[args[1]] == nil {
		fmt.Fprintln(os.Stderr, "this is fleet's helper, which only fleet itself calls")
		return 2
	}
	// Caught and not ignored, since a job would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	_ = os.WriteFile("/proc/self/comm", []byte("fleet-helper"), 0) // only for the look of ps
	if err := commands[args[1]](hostdir.FromEnvironment(), args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
