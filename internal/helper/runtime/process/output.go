//go:build linux

package process

import (
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/terminal"
)

// standbyScript takes over the job's pipes when descriptor 3 closes. Without it, the death of the
// supervisor would kill the job at its next print.
const standbyScript = `read -r _ <&3; cat <&5 & exec cat <&4`

// drainTimeout is how long the pipes may stay open after the job, as they do if a process has escaped it.
const drainTimeout = 2 * time.Second

// An output carries what a job prints to its log: from two pipes, or from a terminal.
type output struct {
	log            *joblog.Writer
	stdout, stderr *os.File // the job's ends of the pipes
	terminal       *terminal.Terminal

	standby  *exec.Cmd
	lifeline *os.File
	drained  chan struct{}
}

// collectOutput takes over the terminal, which may be nil.
func collectOutput(log *joblog.Writer, logPath string, jobsTerminal *terminal.Terminal) (*output, error) {
	var readEnds, writeEnds [3]*os.File
	for i := range readEnds {
		var err error
		readEnds[i], writeEnds[i], err = os.Pipe()
		if err != nil {
			return nil, err
		}
	}
	logFile, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	defer readEnds[0].Close()

	o := &output{log: log, lifeline: writeEnds[0], stdout: writeEnds[1], stderr: writeEnds[2], terminal: jobsTerminal}
	o.standby = exec.Command("/bin/sh", "-c", standbyScript, "fleet-log")
	o.standby.Stdout = logFile
	o.standby.ExtraFiles = slices.Clone(readEnds[:])
	if o.terminal != nil {
		o.standby.ExtraFiles[1] = o.terminal.File
	}
	o.standby.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := o.standby.Start(); err != nil {
		return nil, err
	}
	o.drained = make(chan struct{})
	go func() {
		var copying sync.WaitGroup
		copying.Go(func() { o.copy(joblog.Stdout, readEnds[1]) })
		copying.Go(func() { o.copy(joblog.Stderr, readEnds[2]) })
		if o.terminal != nil {
			o.terminal.Show(func(shown []byte) { log.Append(joblog.Stdout, shown) })
		}
		copying.Wait()
		close(o.drained)
	}()
	return o, nil
}

// start starts cmd in a session of its own, printing to this output.
func (o *output) start(cmd *exec.Cmd, hasOnePipe bool) error {
	if o.terminal != nil {
		return o.terminal.Start(cmd)
	}
	cmd.Stdout, cmd.Stderr = o.stdout, o.stderr
	if hasOnePipe {
		cmd.Stderr = o.stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func (o *output) copy(stream joblog.Stream, pipe *os.File) {
	defer pipe.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := pipe.Read(buffer)
		if err != nil {
			return
		}
		o.log.Append(stream, buffer[:n])
	}
}

func (o *output) closeJobsEnds() {
	o.stdout.Close()
	o.stderr.Close()
}

// close returns when all that the job printed is in the log.
func (o *output) close() {
	select {
	case <-o.drained:
		_ = o.standby.Process.Kill()
		_ = o.standby.Wait()
	case <-time.After(drainTimeout):
	}
	o.lifeline.Close()
	if o.terminal != nil {
		o.terminal.Close()
	}
	o.log.Close()
}
