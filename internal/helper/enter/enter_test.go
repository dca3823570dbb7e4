//go:build linux

package enter

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/frame"
	"github.com/fleet/fleet/internal/job"
)

func TestATerminalEndsWithItsCommandThoughAnotherPrintsOn(t *testing.T) {
	for _, pause := range []string{"sleep 0.01", ":"} {
		keys, _ := io.Pipe()
		defer keys.Close()
		var sent bytes.Buffer
		script := `trap '' HUP; while echo step; do ` + pause + `; done & seq 5000; echo last`
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		ended := make(chan error, 1)
		go func() {
			ended <- runOnTerminal(cmd, job.WindowSize{Columns: 80, Rows: 24}, frame.NewConn(keys, &sent), func() {})
		}()
		select {
		case <-ended:
		case <-time.After(20 * time.Second):
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			t.Fatal("the terminal stays open")
		}
		var shown strings.Builder
		for client := frame.NewConn(&sent, nil); ; {
			received, err := client.Receive()
			if err != nil {
				break
			}
			shown.Write(received.Data)
		}
		if !strings.Contains(shown.String(), "last") {
			t.Error("the command's last output is missing")
		}
	}
}
