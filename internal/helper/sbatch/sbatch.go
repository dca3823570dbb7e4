//go:build linux

// Package sbatch keeps a submission on a cluster's login node, and hands it to Slurm exactly once.
package sbatch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/provenance"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/hostdir"
)

const (
	timeoutSeconds = "120"
	timedOutCode   = 124
	outputLines    = 5
)

// Main is the command protocol.CommandSbatch. Once it has the submission, the client's going changes nothing.
func Main(dirs hostdir.Dirs, _ []string) error {
	client := protocol.Greet(os.Stdin, os.Stdout)
	submission, err := protocol.Receive[protocol.Submission](client)
	if err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	reply, err := submit(dirs, submission)
	reply.Failure = protocol.FailureOf(err)
	protocol.Send(client, reply)
	return nil
}

func submit(dirs hostdir.Dirs, s protocol.Submission) (protocol.Submitted, error) {
	if s.Stage != nil {
		if err := stage.Keep(*s.Stage, ""); err != nil {
			return protocol.Submitted{}, err
		}
	}
	dir, err := keep(path.Join(dirs.Projects(), s.Group), s)
	if errors.Is(err, fs.ErrExist) {
		return protocol.Submitted{Verdict: protocol.NumberTaken}, nil
	}
	if err != nil {
		return protocol.Submitted{}, err
	}
	_ = provenance.NoteSubmitted(dirs, s.Jobs) // a job runs without one too
	reply := verdictOf(call(dir, s))
	// The queue tells which job a submission is, also if these fail.
	switch reply.Verdict {
	case protocol.Accepted:
		_ = atomicfile.Write(path.Join(dir, "id"), 0o600, func(file io.Writer) error {
			_, err := fmt.Fprintln(file, reply.ID)
			return err
		})
	case protocol.Refused:
		_ = makeVoid(dir)
		provenance.Withdraw(dirs, s.Jobs)
	}
	return reply, nil
}

// keep writes the submission's folder, and returns its path. It fails with fs.ErrExist if the number is taken.
func keep(group string, s protocol.Submission) (string, error) {
	if err := os.MkdirAll(group, 0o700); err != nil {
		return "", err
	}
	group, err := filepath.EvalSymlinks(group)
	if err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(group, ".new.")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := fill(draft, s); err != nil {
		return "", err
	}
	for _, number := range s.Abandoned {
		if err := makeVoid(path.Join(group, strconv.Itoa(number))); err != nil {
			return "", err
		}
	}
	// A rename needs no lock, which the login nodes of a cluster may not share.
	dir := path.Join(group, strconv.Itoa(s.Number))
	return dir, os.Rename(draft, dir)
}

func fill(dir string, s protocol.Submission) error {
	umask := syscall.Umask(0o077)
	for _, name := range []string{"marks", "logs"} {
		if err := os.Mkdir(path.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	for _, file := range []struct{ name, text string }{
		{"record", string(s.Record) + "\n"},
		{"names", string(s.Names)},
		{"exports", string(s.Exports)},
		{"script", string(s.Script)},
		{"fleet.sh", fmt.Sprintf("task_umask=%04o\n%s", umask, s.Library)},
		{"begun", fmt.Sprintln(time.Now().Unix())},
	} {
		if err := os.WriteFile(path.Join(dir, file.name), []byte(file.text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// makeVoid keeps a submission's tasks from running, should Slurm have them after all.
func makeVoid(dir string) error {
	if err := os.WriteFile(path.Join(dir, "void"), nil, 0o600); err != nil {
		return err
	}
	for _, name := range []string{"exports", "script", "stamps", "names"} {
		os.Remove(path.Join(dir, name))
	}
	return nil
}

// call runs sbatch in the login's own environment, which its job inherits.
func call(dir string, s protocol.Submission) (output string, exitCode int) {
	env := hostdir.LoginEnvironment()
	words := []string{"env"}
	for _, name := range s.Unset {
		words = append(words, "-u", name)
	}
	words = append(words, "sbatch", "--parsable", "--chdir="+dir, "--output="+s.Log, "--error="+s.Log, "--open-mode=append", "script")
	// Some sites have Slurm only on a login shell's PATH. What a profile prints is dropped.
	const viaProfile = `command -v sbatch >/dev/null && exec "$@"
exec bash -l -c 'cd "$0" && exec "$@" >&3 2>&3' "$PWD" "$@" 3>&1 >/dev/null 2>&1`
	cmd := exec.Command("timeout", slices.Concat([]string{"-k", "5", timeoutSeconds, "/bin/sh", "-c", viaProfile, "sh"}, words)...)
	cmd.Dir, cmd.Env = dir, append(env, "PWD="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = 5 * time.Second
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return err.Error(), 1
	}
	return string(printed), cmd.ProcessState.ExitCode()
}

var (
	jobID      = regexp.MustCompile(`(?m)^(\d+)(;.*)?$`)
	brokenLink = regexp.MustCompile(`(?i)timed out|zero bytes|communication|connection|socket|unexpected|(send|receive|shutdown) failure`)
)

func verdictOf(output string, exitCode int) protocol.Submitted {
	reply := protocol.Submitted{Verdict: protocol.Refused, Output: supervisor.LastLines(output, outputLines)}
	ids := jobID.FindAllStringSubmatch(output, -1)
	wasKilled := exitCode == timedOutCode || exitCode < 0 || exitCode > 128
	switch {
	case exitCode == 0 && len(ids) > 0:
		reply.Verdict, reply.ID = protocol.Accepted, ids[len(ids)-1][1]
	case exitCode == 0 || wasKilled || brokenLink.MatchString(output):
		reply.Verdict = protocol.Unsure
	}
	return reply
}
