//go:build linux

package admit

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"syscall"

	"github.com/fleet/fleet/internal/sh"
)

// ThisHost is a gpuprobe.Shell for the host that the helper runs on.
type ThisHost struct{}

// Lines implements gpuprobe.Shell. When the loop is left it kills what the script has
// started, and does not wait for that: nvidia-smi can hang for ever.
func (ThisHost) Lines(ctx context.Context, script sh.Script) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		// The script comes on stdin, which then stays open until this process ends, as a client's does.
		source := script.Source()
		cmd := exec.Command("/bin/sh", "-c", fmt.Sprintf(`eval "$(head -c %d)"`, len(source)), "fleet-probe")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		input, output, err := start(cmd)
		if err != nil {
			yield("", err)
			return
		}
		defer func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			go func() { _ = cmd.Wait() }()
		}()
		defer context.AfterFunc(ctx, func() { output.Close() })()
		go func() { _, _ = io.WriteString(input, source) }()

		lines := bufio.NewScanner(output)
		for lines.Scan() {
			if !yield(lines.Text(), nil) {
				return
			}
		}
		yield("", cmp.Or(ctx.Err(), lines.Err(), errors.New("the probe ended early")))
	}
}

func start(cmd *exec.Cmd) (input io.Writer, output io.ReadCloser, err error) {
	input, err = cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	output, err = cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return input, output, cmd.Start()
}
