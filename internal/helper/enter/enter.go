//go:build linux

// Package enter runs a client's command within a running job of the login.
package enter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/pty"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// hangUpTimeout is how long a command has to end once its client has gone.
const hangUpTimeout = 5 * time.Second

// Main serves protocol.CommandEnter.
func Main(dirs hostdir.Dirs, _ []string) error {
	fmt.Fprintln(os.Stdout, protocol.Hello)
	client := frame.NewConn(os.Stdin, os.Stdout)
	request, err := frame.ReceiveStart[protocol.Enter](client)
	if err != nil {
		return err
	}
	code, err := run(dirs, request, client)
	return frame.SendJSON(client, frame.End, protocol.Ended{Code: code, Failure: protocol.FailureOf(err)})
}

// find returns the job's runtime. It calls ended when the job ends, unless its commands end with it by themselves.
func find(dirs hostdir.Dirs, request protocol.Enter, ended func()) (runtime.Runtime, error) {
	switch {
	case request.Container != "":
		return docker.Find(dirs, request.Container), nil
	case !job.IsID(request.Job):
		return nil, errors.New("enter takes a job's id")
	}
	spec, err := process.Find(dirs, request.Job, ended)
	if err != nil {
		return nil, err
	}
	return supervisor.RuntimeOf(dirs, spec)
}

func run(dirs hostdir.Dirs, request protocol.Enter, client *frame.Conn) (code int, err error) {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	rt, err := find(dirs, request, hangUp)
	if err != nil {
		return 0, err
	}
	text, err := textOf(ctx, rt, request)
	if err != nil {
		return 0, err
	}
	cmd := rt.Exec(ctx, runtime.Command{Text: text, Terminal: request.Terminal})
	if request.Terminal != nil {
		err = runOnTerminal(cmd, request.Terminal.Size, client, hangUp)
	} else {
		err = runOnPipes(cmd, client, hangUp)
	}
	if cmd.ProcessState == nil {
		return 0, err
	}
	return proc.ExitCode(cmd.ProcessState), nil
}

func textOf(ctx context.Context, rt runtime.Runtime, request protocol.Enter) (text string, err error) {
	if request.Helper == "" {
		return string(request.Text), nil
	}
	program, err := rt.Helper(ctx)
	return "exec " + sh.Quote(program, protocol.Flag, request.Helper), err
}

func runOnPipes(cmd *exec.Cmd, client *frame.Conn, hangUp func()) error {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = client.Writer(frame.Stdout), client.Writer(frame.Stderr)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	clientGone := func() {
		stdin.Close()
		hangUp()
		time.AfterFunc(hangUpTimeout, func() { os.Exit(1) }) // what ignores the hang-up goes on, as it would under ssh
	}
	proc.OnHangUp(clientGone)
	go func() {
		defer clientGone()
		for {
			received, err := client.Receive()
			switch {
			case err != nil:
				return
			case received.Kind == frame.Stdin:
				_, _ = stdin.Write(received.Data) // the command need not read it
			case received.Kind == frame.StdinEnded:
				stdin.Close()
			}
		}
	}()
	return cmd.Wait()
}

func runOnTerminal(cmd *exec.Cmd, size job.WindowSize, client *frame.Conn, hangUp func()) error {
	terminal, err := pty.Open(size)
	if err != nil {
		return err
	}
	defer terminal.Close()
	cmd.WaitDelay = hangUpTimeout
	if err := terminal.Start(cmd); err != nil {
		return err
	}
	proc.OnHangUp(hangUp)
	go func() {
		defer hangUp()
		pty.TakeInput(client, terminal)
	}()
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		_ = terminal.SetReadDeadline(time.Now()) // it stays open if the command has left a process behind
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := terminal.Read(buffer)
		if err != nil {
			break
		}
		_ = client.Send(frame.Stdout, buffer[:n]) // TakeInput notices that the client has gone
	}
	err = <-ended
	_ = client.Send(frame.Stdout, terminal.Unread())
	return err
}
