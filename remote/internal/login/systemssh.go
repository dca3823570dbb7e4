package login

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
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/master"
)

// programTimeout bounds local programs that should answer at once.
const programTimeout = 3 * time.Second

var debugLine = regexp.MustCompile(`(?m)^debug\d: .*\n?`)

// cannotHandOver returns nil if the ssh program can be a ControlMaster here.
func (d *Dialer) cannotHandOver(why *needsSSHError) error {
	switch {
	case d.config.Program == "":
		return hint.With(errors.New(why.Error()), "install OpenSSH's client")
	case runtime.GOOS == "windows":
		return hint.With(fmt.Errorf("%s, and on Windows that cannot share a connection", why.Error()),
			"run fleet under WSL; a key can instead go into the agent, with ssh-add")
	}
	return nil
}

// connectBySystemSSH has the ssh program log in as a private ControlMaster.
func (d *Dialer) connectBySystemSSH(ctx context.Context, r *route, why *needsSSHError) (*Conn, error) {
	if err := d.cannotHandOver(why); err != nil {
		return nil, refusedError{err}
	}
	d.logf(r, "going through %s, for %s", d.config.Program, why.reason)
	// A socket's path has room for about 100 bytes, and ssh expands % in it.
	parent := os.TempDir()
	if len(parent) > 55 || strings.ContainsAny(parent, "%$") {
		parent = "/tmp"
	}
	folder, err := os.MkdirTemp(parent, "fleet-ssh-")
	if err != nil {
		return nil, hint.With(err, "set TMPDIR to a folder that you can write to")
	}
	socket := filepath.Join(folder, "master")
	endMaster := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), programTimeout)
		defer cancel()
		// This fails when the master has ended by itself.
		_ = exec.CommandContext(ctx, d.config.Program, "-F", os.DevNull, "-S", socket, "-O", "exit", "master").Run()
		return os.RemoveAll(folder)
	}
	if err := d.startMaster(ctx, r, why, socket); err != nil {
		_ = endMaster()
		return nil, err
	}
	client, err := master.Attach(ctx, socket, endMaster)
	if err != nil {
		_ = endMaster()
		return nil, hint.With(fmt.Errorf("ssh logged in, but its connection cannot be used: %w", err),
			"see how far ssh gets: %s", d.sshCommand(r, "-v"))
	}
	conn := &Conn{Transport: client, ended: client.Done()}
	if err := d.closeWhenDone(conn); err != nil {
		return nil, err
	}
	return conn, nil
}

func (d *Dialer) startMaster(ctx context.Context, r *route, why *needsSSHError, socket string) error {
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
		unlock, err := d.securityKey.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	return d.retryPastMaxStartups(ctx, r, first.endpoint(), func() error { return d.runMaster(ctx, r, socket) })
}

// runMaster returns once ssh has logged in and gone into the background.
func (d *Dialer) runMaster(ctx context.Context, r *route, socket string) error {
	folder := filepath.Dir(socket)
	// The master would hold a pipe open, so its stderr goes to a file.
	log, err := os.Create(filepath.Join(folder, "stderr"))
	if err != nil {
		return hint.With(err, "set TMPDIR to a folder that you can write to")
	}
	defer func() { _ = log.Close() }()
	questions, err := d.newAskpass(r, folder)
	if err != nil {
		return hint.With(err, "set TMPDIR to a local folder that you can write to")
	}
	running, abort := context.WithCancel(ctx)
	defer abort()
	command := exec.CommandContext(running, d.config.Program, d.masterArguments(r, socket)...)
	command.Env = questions.environment()
	command.Stderr = log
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
	written, _ := os.ReadFile(log.Name())
	if err == nil {
		return d.checkKeyChoice(r, string(written))
	}

	compare := "see how far ssh gets: " + d.sshCommand(r, "-v")
	stderr := debugLine.ReplaceAllString(string(written), "")
	failure := errors.New("ssh cannot log in: " + cmp.Or(display.LastLines(stderr), err.Error()))
	switch {
	case ctx.Err() != nil:
		return hint.With(fmt.Errorf("ssh does not finish the login: %w", context.Cause(ctx)),
			"a busy host needs a longer --connect-timeout; %s", compare)
	case unanswered != nil:
		return hint.With(refusedError{unanswered}, "%s", compare)
	case strings.Contains(stderr, `unsupported option "accept-new"`):
		compare = "ssh before 7.6 cannot accept new keys by itself: leave --accept-new out, and record the key with: " + d.sshCommand(r)
	case strings.Contains(stderr, "you have requested strict checking") && !strings.Contains(stderr, "has changed"):
		compare = "if you trust the network, run again with --accept-new; or check the key with: " + d.sshCommand(r)
	}
	if strings.Contains(stderr, "Host key verification failed") {
		failure = AtStage(StageHostKey, failure)
	}
	return classifyStderr(hint.With(failure, "%s", compare), stderr)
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
		"ServerAliveInterval=" + strconv.Itoa(int(r.AliveInterval.Seconds())), "ServerAliveCountMax=" + strconv.Itoa(r.AliveCount),
	}
	if r.HasRemoteCommand {
		options = append(options, "RemoteCommand=none") // ssh before 7.6 refuses the option
	}
	if d.options.KeepAgent {
		options = append(options, "ForwardAgent=no")
	} else if r.AgentSocket != "" {
		options = append(options, "ForwardAgent=yes")
	}
	if !d.canAsk(r) {
		options = append(options, "BatchMode=yes")
	}
	arguments := []string{"-f", "-N", "-T", "-S", socket}
	for _, option := range slices.Concat(d.ownKeyOptions(r), options) {
		arguments = append(arguments, "-o", option)
	}
	return slices.Concat(arguments, d.config.Arguments(r.request, r.Settings), []string{"--", r.host})
}

func hasKerberosTicket(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, programTimeout)
	defer cancel()
	err := exec.CommandContext(ctx, "klist", "-s").Run()
	if !errors.Is(err, exec.ErrNotFound) {
		return err == nil
	}
	_, err = os.Stat("/tmp/krb5cc_" + strconv.Itoa(os.Getuid()))
	return err == nil || os.Getenv("KRB5CCNAME") != ""
}
