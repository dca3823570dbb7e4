//go:build linux

// Package detach starts the helper again, in a process that outlives the client and the login's session.
package detach

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
)

const (
	// scopeVariable is set once a process has left the login's session, so that its children need not.
	scopeVariable = hostdir.VariablePrefix + "IN_SCOPE"
	// firstFile is the descriptor of the first of a Command's Files.
	firstFile = 3
)

// A Command is a call of the helper.
type Command struct {
	Args  []string   // after protocol.Flag
	Input []byte     // its stdin
	Files []*os.File // that it inherits; see InheritedFile
}

// Start starts the command, and returns what it prints until it calls CloseOutput or ends. The caller closes that.
func Start(dirs hostdir.Dirs, command Command) (io.ReadCloser, error) {
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer outputEnd.Close()
	// By /proc, since the program's file may have been removed or replaced by now.
	cmd := exec.Command("/proc/self/exe", append([]string{protocol.Flag}, command.Args...)...)
	cmd.Args[0] = "fleet-helper"
	cmd.Env = append(os.Environ(), dirs.Environment()...)
	if endsAtLogout(dirs.Login) && Lingers(dirs.Login) {
		cmd = inUserScope(cmd)
	}
	cmd.Dir = "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(command.Input), outputEnd, outputEnd
	cmd.ExtraFiles = command.Files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		output.Close()
		return nil, err
	}
	go func() { _ = cmd.Wait() }() // only so that it leaves no zombie
	return output, nil
}

// Run is Start for a command that prints nothing unless it fails. It returns when that has closed its output.
func Run(dirs hostdir.Dirs, command Command) error {
	output, err := Start(dirs, command)
	if err != nil {
		return err
	}
	defer output.Close()
	message, err := io.ReadAll(output)
	if err == nil && len(message) > 0 {
		return errors.New(strings.TrimSpace(string(message)))
	}
	return err
}

// inUserScope returns a command that runs cmd under the login's own systemd, which logind leaves alone.
func inUserScope(cmd *exec.Cmd) *exec.Cmd {
	program := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	scoped := exec.Command("systemd-run", append([]string{"--user", "--scope", "--quiet", "--collect", program}, cmd.Args[1:]...)...)
	scoped.Env = slices.Concat([]string{fmt.Sprintf("XDG_RUNTIME_DIR=/run/user/%d", os.Getuid())}, cmd.Env, []string{scopeVariable + "=1"})
	return scoped
}

// InheritedFile returns one of the Files that this process was started with. Its own children do not get it.
func InheritedFile(index int) *os.File {
	syscall.CloseOnExec(firstFile + index)
	return os.NewFile(uintptr(firstFile+index), "an inherited file")
}

// CloseOutput tells the process that started this one that it has heard all.
func CloseOutput() {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer null.Close()
	_ = syscall.Dup3(int(null.Fd()), syscall.Stdout, 0)
	_ = syscall.Dup3(int(null.Fd()), syscall.Stderr, 0)
}
