package login

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if pipe := filepath.FromSlash(socket); strings.HasPrefix(pipe, `\\.\pipe\`) {
		return os.OpenFile(pipe, os.O_RDWR|syscall.FILE_FLAG_OVERLAPPED, 0)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// proxyCommand has a process group of its own, so that it outlives Ctrl-C.
func proxyCommand(line string) *exec.Cmd {
	shell := cmp.Or(os.Getenv("ComSpec"), "cmd.exe")
	command := exec.Command(shell)
	command.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       syscall.EscapeArg(shell) + ` /d /s /c "` + line + `"`,
		CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return command
}

// The rest serves a ControlMaster, which ssh for Windows cannot be.

func detachFromTerminal(*exec.Cmd) {}

func openNewFIFO(string) (*os.File, error) { return nil, errors.ErrUnsupported }
