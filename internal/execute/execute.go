// Package execute runs a user's command on many hosts.
package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spill"
	"github.com/fleet/fleet/remote"
)

// logDir is in the home folder, and not in remote_dir, where root would make folders that logins need.
const logDir = ".fleet/exec"

// Options say what Run runs, and where its input and output go.
type Options struct {
	// Command is a program and its arguments. A single string is run by the shell.
	Command []string
	// Timeout ends the command on each host; 0 means never.
	Timeout time.Duration
	// Stdin, if not nil, goes whole to every host, each at its own pace. What a
	// slower host has yet to get waits in a temporary file.
	Stdin io.Reader
	// Output, if not nil, returns the writers of a host. They are closed when its command has ended.
	Output func(host string) (stdout, stderr io.WriteCloser)
	// OutDir, if not "", gets the files HOST.out and HOST.err.
	OutDir string
	// Detach leaves the command running, with no input, and its output in a file on the host.
	Detach bool
	// DryRun connects to no host.
	DryRun bool
}

// Executed tells how a command went on one host.
type Executed struct {
	ExitCode               *int   // nil unless it ended by itself
	StdoutFile, StderrFile string // in OutDir
	PID                    int    // of a detached command, and of its process group
	Log                    string // of a detached command, on the host
}

// Run runs a command on every host. An exit code other than 0 makes a host Failed.
func Run(ctx context.Context, pool *hosts.Pool, options Options) []hosts.Result[Executed] {
	command := remote.Command{Text: job.Spec{Command: options.Command}.ShellText(), Timeout: options.Timeout}
	var inputs []io.ReadCloser
	if options.Stdin != nil && !options.Detach && !options.DryRun {
		inputs = spill.Broadcast(options.Stdin, len(pool.Hosts))
	}
	names := pool.FileNames()
	return hosts.Collect(ctx, pool, func(i int, h *hosts.Host) (done Executed, err error) {
		command := command
		if inputs != nil {
			defer inputs[i].Close()
			command.Stdin = inputs[i]
		}
		if options.DryRun {
			return done, nil
		}
		conn, err := h.ConnectForUser(ctx)
		if err != nil {
			return done, err
		}
		h.Step("run", "")
		if options.Detach {
			done.PID, done.Log, err = conn.Detach(ctx, command, logDir)
			return done, err
		}
		return runAttached(ctx, conn, command, options, names[i])
	})
}

func runAttached(
	ctx context.Context, conn *remote.Conn, command remote.Command, options Options, localName string,
) (done Executed, err error) {
	var opened []io.WriteCloser
	defer func() {
		for _, w := range opened {
			err = cmp.Or(err, w.Close())
		}
	}()
	command.Stdout, command.Stderr = io.Discard, io.Discard
	if options.Output != nil {
		stdout, stderr := options.Output(conn.Target().Name)
		command.Stdout, command.Stderr = stdout, stderr
		opened = append(opened, stdout, stderr)
	}
	if options.OutDir != "" {
		if err := os.MkdirAll(options.OutDir, 0o777); err != nil {
			return done, err
		}
		base := filepath.Join(options.OutDir, localName)
		done.StdoutFile = base + ".out"
		done.StderrFile = base + ".err"
		for name, w := range map[string]*io.Writer{done.StdoutFile: &command.Stdout, done.StderrFile: &command.Stderr} {
			file, err := os.Create(name)
			if err != nil {
				return Executed{}, err
			}
			*w = io.MultiWriter(*w, file)
			opened = append(opened, file)
		}
	}
	code, err := conn.Exec(ctx, command)
	if late, ok := errors.AsType[*remote.TimeoutError](err); ok {
		return done, hint.With(fmt.Errorf("timed out after %s", late.After), "raise --timeout, or use --detach")
	} else if remote.IsUnreachable(err) {
		return done, hint.With(err, "the command may have run in part; the host ends it when it sees the loss, unlike with --detach")
	} else if err != nil {
		return done, err
	}
	done.ExitCode = &code
	return done, explainExit(code)
}

func explainExit(code int) error {
	const notFound = 127
	err := fmt.Errorf("exit code %d", code)
	switch code {
	case 0:
		return nil
	case notFound:
		return hint.With(err, "a command over ssh gets a shorter PATH than a login does; give the whole path, "+
			"or for conda and module, which ~/.bashrc and /etc/profile set up, try: bash -lic 'COMMAND'")
	default:
		return hint.None(err) // the command's own output says why
	}
}
