package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
)

// helperPatience bounds local programs that should answer at once.
const helperPatience = 3 * time.Second

var debugLine = regexp.MustCompile(`(?m)^debug\d: .*\n?`)

// cannotHandOver returns nil if the ssh program can be a ControlMaster here.
func (d *Dialer) cannotHandOver(why *handOver) error {
	switch {
	case d.sshProgram == "":
		return hint.With(errors.New(why.Error()), "install OpenSSH's client")
	case runtime.GOOS == "windows":
		return hint.With(fmt.Errorf("%s, and on Windows that cannot share a connection", why.Error()),
			"run fleet under WSL; a key can instead go into the agent, with ssh-add")
	}
	return nil
}

// connectBySystemSSH has the ssh program log in as a private ControlMaster.
func (d *Dialer) connectBySystemSSH(ctx context.Context, r *route, why *handOver) (access, error) {
	if err := d.cannotHandOver(why); err != nil {
		return access{}, refusal{err}
	}
	d.logf(r, "going through %s, for %s", d.sshProgram, why.reason)
	// A socket's path has room for about 100 bytes, and ssh expands % in it.
	parent := os.TempDir()
	if len(parent) > 55 || strings.ContainsAny(parent, "%$") {
		parent = "/tmp"
	}
	folder, err := os.MkdirTemp(parent, "fleet-ssh-")
	if err != nil {
		return access{}, hint.With(err, "set TMPDIR to a folder that you can write to")
	}
	socket := filepath.Join(folder, "master")
	endMaster := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), helperPatience)
		defer cancel()
		// This fails when the master has ended by itself.
		_ = exec.CommandContext(ctx, d.sshProgram, "-F", os.DevNull, "-S", socket, "-O", "exit", "master").Run()
		return os.RemoveAll(folder)
	}
	var m *master
	if err = d.startMaster(ctx, r, why, socket); err == nil {
		if m, err = attachMaster(ctx, socket, endMaster); err != nil {
			err = hint.With(fmt.Errorf("ssh logged in, but its connection cannot be used: %w", err), "see how far ssh gets: %s", d.sshCommand(r, "-v"))
		}
	}
	if err != nil {
		_ = endMaster()
		return access{}, err
	}
	return d.own(d.accessThrough(m))
}

func (d *Dialer) startMaster(ctx context.Context, r *route, why *handOver, socket string) error {
	// ssh logs in to the jump hosts for each host anew, and hides why that fails.
	// The shared connection shows first that they let the user in.
	if r.via != nil {
		if _, err := d.jumpHost(ctx, r.via); err != nil {
			return err
		}
	}
	first := r
	for first.via != nil {
		first = first.via
	}
	if why.securityKey {
		leave, err := d.securityKey.enterAlone(ctx)
		if err != nil {
			return err
		}
		defer leave()
	}
	return d.getPastStartups(ctx, r, first.endpoint(), func() error { return d.runMaster(ctx, r, socket) })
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
	written, _ := os.ReadFile(stderr.Name())
	if err == nil {
		return d.checkKeyChoice(r, string(written))
	}

	compare := "see how far ssh gets: " + d.sshCommand(r, "-v")
	complaint := debugLine.ReplaceAllString(string(written), "")
	failure := errors.New("ssh cannot log in: " + cmp.Or(lastLines(complaint), err.Error()))
	switch {
	case ctx.Err() != nil:
		return hint.With(fmt.Errorf("ssh does not finish the login: %w", context.Cause(ctx)), "a busy host needs a longer --connect-timeout; %s", compare)
	case unanswered != nil:
		return hint.With(refusal{unanswered}, "%s", compare)
	case strings.Contains(complaint, `unsupported option "accept-new"`):
		compare = "ssh before 7.6 cannot accept new keys by itself: leave --accept-new out, and record the key with: " + d.sshCommand(r)
	case strings.Contains(complaint, "you have requested strict checking") && !strings.Contains(complaint, "has changed"):
		compare = "if you trust the network, run again with --accept-new; or check the key with: " + d.sshCommand(r)
	}
	if strings.Contains(complaint, "Host key verification failed") {
		failure = atStage(StageHostKey, failure)
	}
	return classifyComplaint(hint.With(failure, "%s", compare), complaint)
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
		"ClearAllForwardings=yes", "ForwardX11=no", "Tunnel=no", "PermitLocalCommand=no",
		"LogLevel=VERBOSE", // tells a connection that was turned away from a refused login
		"ServerAliveInterval=" + strconv.Itoa(int(r.aliveInterval.Seconds())), "ServerAliveCountMax=" + strconv.Itoa(r.aliveCount),
	}
	if r.hasRemoteCommand {
		options = append(options, "RemoteCommand=none") // ssh before 7.6 refuses the option
	}
	if d.options.KeepAgent {
		options = append(options, "ForwardAgent=no")
	} else if r.agentSocket != "" {
		options = append(options, "ForwardAgent=yes")
	}
	if !d.canAsk(r) {
		options = append(options, "BatchMode=yes")
	}
	arguments := []string{"-f", "-N", "-T", "-S", socket}
	for _, option := range slices.Concat(d.ownKeyOptions(r), options) {
		arguments = append(arguments, "-o", option)
	}
	return slices.Concat(arguments, d.loginArguments(r), []string{"--", r.host})
}

func hasKerberosTicket(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, helperPatience)
	defer cancel()
	err := exec.CommandContext(ctx, "klist", "-s").Run()
	if !errors.Is(err, exec.ErrNotFound) {
		return err == nil
	}
	_, err = os.Stat("/tmp/krb5cc_" + strconv.Itoa(os.Getuid()))
	return err == nil || os.Getenv("KRB5CCNAME") != ""
}
