package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
)

// helperPatience bounds local programs that should answer at once.
const helperPatience = 3 * time.Second

// connectBySystemSSH has the ssh program log in as a private ControlMaster.
func (d *Dialer) connectBySystemSSH(ctx context.Context, r *route, why *handOver) (sshLink, error) {
	if d.sshProgram == "" {
		return sshLink{}, hint.With(refusal{errors.New(why.Error())}, "install OpenSSH's client")
	}
	if runtime.GOOS == "windows" {
		return sshLink{}, hint.With(refusal{errors.New(why.Error() + ", which on Windows cannot share a connection")},
			"load the key into the agent with ssh-add, or run fleet under WSL")
	}
	d.logf(r, "going through %s, for %s", d.sshProgram, why.reason)
	// A socket's path has room for about 100 bytes, and ssh expands % in it.
	parent := os.TempDir()
	if len(parent) > 55 || strings.ContainsAny(parent, "%$") {
		parent = "/tmp"
	}
	folder, err := os.MkdirTemp(parent, "fleet-ssh-")
	if err != nil {
		return sshLink{}, hint.With(err, "set TMPDIR to a folder that you can write to")
	}
	socket := filepath.Join(folder, "master")
	endMaster := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), helperPatience)
		defer cancel()
		// This fails when the master has ended by itself.
		_ = exec.CommandContext(ctx, d.sshProgram, "-F", os.DevNull, "-S", socket, "-O", "exit", "master").Run()
		return os.RemoveAll(folder)
	}
	var link sshLink
	if err = d.startMaster(ctx, r, why, socket); err == nil {
		if link, err = attachMaster(ctx, r, socket); err != nil {
			err = hint.With(fmt.Errorf("ssh logged in, but its connection cannot be used: %w", err), "see how far ssh gets: %s", d.sshCommand(r, "-v"))
		}
	}
	if err != nil {
		_ = endMaster()
		return sshLink{}, err
	}
	detach := link.close
	link.close = func() error {
		_ = detach()
		return endMaster()
	}
	return d.own(link)
}

func (d *Dialer) startMaster(ctx context.Context, r *route, why *handOver, socket string) error {
	// Unlike Go's client, ssh logs in to the jump hosts for each host anew.
	first := r
	for first.via != nil {
		first = first.via
	}
	enter := d.endpoints.get(first.endpoint()).enterWithFew
	if why.securityKey {
		enter = d.securityKey.enterAlone
	}
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		leave, err := enter(ctx)
		if err != nil {
			return err
		}
		err = d.runMaster(ctx, r, socket)
		leave()
		if _, busy := errors.AsType[notNow](err); !busy || waitFor(ctx, pause/2+rand.N(pause)) != nil { //nolint:gosec // Jitter needs no secrecy.
			return err
		}
	}
}

// runMaster returns once ssh has logged in and gone into the background.
func (d *Dialer) runMaster(ctx context.Context, r *route, socket string) error {
	folder := filepath.Dir(socket)
	// The master would hold a pipe open, so its complaints go to a file.
	stderr, err := os.Create(filepath.Join(folder, "stderr"))
	if err != nil {
		return hint.With(err, "set TMPDIR to a folder that you can write to")
	}
	defer func() { _ = stderr.Close() }()
	questions, err := d.newAskpass(r, folder)
	if err != nil {
		return hint.With(err, "set TMPDIR to a local folder that you can write to")
	}
	running, abort := context.WithCancel(ctx)
	defer abort()
	command := exec.CommandContext(running, d.sshProgram, d.masterArguments(r, socket)...)
	command.Env, command.Stderr = questions.environment(), stderr
	detachFromTerminal(command)

	served := make(chan error)
	go func() {
		err := questions.serve(running)
		ended := running.Err() != nil
		abort()
		if ended {
			err = nil
		}
		served <- err
	}()
	err = command.Run()
	abort()
	questions.stop()
	unanswered := <-served
	questions.close(err == nil)
	if err == nil {
		return nil
	}

	compare := "see how far ssh gets: " + d.sshCommand(r, "-v")
	written, _ := os.ReadFile(stderr.Name())
	complaint := string(written)
	failure := errors.New("ssh cannot log in: " + cmp.Or(lastLines(complaint), err.Error()))
	switch {
	case ctx.Err() != nil:
		return hint.With(fmt.Errorf("ssh does not finish the login: %w", context.Cause(ctx)), "a busy host needs a longer --connect-timeout; %s", compare)
	case unanswered != nil:
		failure = refusal{unanswered}
	case saysNotNow(complaint):
		return turnedAway("")
	case strings.Contains(complaint, "you have requested strict checking") && !strings.Contains(complaint, "has changed"):
		compare = "if you trust the network, run again with --accept-new; or check the key with: " + d.sshCommand(r)
	case strings.Contains(complaint, "Permission denied (") || strings.Contains(complaint, "Too many authentication failures"):
		failure = refusal{failure}
	}
	return hint.With(failure, "%s", compare)
}

func (d *Dialer) masterArguments(r *route, socket string) []string {
	strict := "yes"
	if d.acceptsNew(r) {
		strict = "accept-new" // never "no", which lets a changed key pass
	} else if d.asksAboutNew(r) {
		strict = "ask"
	}
	options := []string{
		"StrictHostKeyChecking=" + strict, "ControlMaster=yes",
		"ControlPersist=10", // how long it outlives a client that was killed
		"ClearAllForwardings=yes", "ForwardX11=no", "Tunnel=no", "PermitLocalCommand=no", "RemoteCommand=none", "LogLevel=INFO",
		"ServerAliveInterval=" + strconv.Itoa(int(r.aliveInterval.Seconds())), "ServerAliveCountMax=" + strconv.Itoa(r.aliveCount),
	}
	if !d.canAsk(r) {
		options = append(options, "BatchMode=yes")
	}
	arguments := []string{"-f", "-N", "-T", "-S", socket}
	for _, option := range options {
		arguments = append(arguments, "-o", option)
	}
	return slices.Concat(arguments, d.loginArguments(r), []string{"--", r.host})
}

func hasKerberosTicket(ctx context.Context) bool {
	if runtime.GOOS == "windows" {
		return false // Its ssh cannot be a master, so other methods are the only hope.
	}
	ctx, cancel := context.WithTimeout(ctx, helperPatience)
	defer cancel()
	err := exec.CommandContext(ctx, "klist", "-s").Run()
	if !errors.Is(err, exec.ErrNotFound) {
		return err == nil
	}
	_, err = os.Stat("/tmp/krb5cc_" + strconv.Itoa(os.Getuid()))
	return err == nil || os.Getenv("KRB5CCNAME") != ""
}
