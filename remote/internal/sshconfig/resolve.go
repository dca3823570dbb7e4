// Package sshconfig tells what ssh would use for a host. It asks ssh -G, and does not interpret the config itself.
package sshconfig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/syncx"
)

// Options apply to every Request of a Resolver.
type Options struct {
	ConfigFile    string   // ssh's -F
	DefaultUser   string   // used when neither the Request nor the config names a login
	IdentityFiles []string // ssh's -i
	Warn          func(format string, args ...any)
}

// A Resolver reads the ssh config. It is safe for concurrent use.
type Resolver struct {
	Program string // the path of ssh, or "" when there is none

	options  Options
	throttle syncx.Throttle
	resolved syncx.Map[Request, resolution]
	cache    configCache

	knowsKeychain func() bool
}

type resolution struct {
	mu       syncx.Mutex
	settings *Settings
}

// NewResolver looks for the ssh program.
func NewResolver(options Options) *Resolver {
	r := &Resolver{options: options}
	r.knowsKeychain = sync.OnceValue(r.askAboutKeychain)
	r.cache.sampled = make(chan struct{})
	if program, err := exec.LookPath("ssh"); err == nil {
		r.Program = program
	}
	return r
}

// Resolve returns a host's settings, which callers share and must not change.
func (r *Resolver) Resolve(ctx context.Context, wanted Request) (*Settings, error) {
	// A Request need not come from ParseDestination, and names reach ProxyCommand's shell.
	if wanted.validate() != nil {
		return nil, hint.With(fmt.Errorf("the name %q or the login %q is not valid", wanted.Host, wanted.User),
			"use letters, digits, dots and dashes, and no dash in front")
	}
	cached := r.resolved.Get(wanted)
	unlock, err := cached.mu.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if cached.settings == nil {
		cached.settings, err = r.readSettings(ctx, wanted)
	}
	return cached.settings, err
}

// Set gives a Request the settings that another process has resolved, unless it has some already.
func (r *Resolver) Set(wanted Request, settings *Settings) {
	cached := r.resolved.Get(wanted)
	unlock, _ := cached.mu.Lock(context.Background()) // only a context that ends fails it
	defer unlock()
	cached.settings = cmp.Or(cached.settings, settings)
}

func (r *Resolver) readSettings(ctx context.Context, wanted Request) (*Settings, error) {
	asDefault := wanted
	if wanted.User == "" && !wanted.IsJump {
		asDefault.User = r.options.DefaultUser
	}
	if r.Program == "" {
		return r.settingsWithoutSSH(asDefault), nil
	}
	defer r.cache.awaitSamples(ctx)()
	leave, err := r.throttle.Enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if s := r.cache.lookUp(wanted); s != nil {
		return s, nil
	}
	s, files, err := r.askSSH(ctx, r.options.ConfigFile, wanted)
	if err == nil && asDefault != wanted && asDefault.User != s.User && !r.configNamesUser(ctx, wanted, s) {
		s, files, err = r.askSSH(ctx, r.options.ConfigFile, asDefault)
	}
	if err != nil {
		return nil, err
	}
	r.cache.add(wanted, s, files)
	return s, nil
}

func (r *Resolver) settingsWithoutSSH(wanted Request) *Settings {
	r.options.Warn("there is no ssh program, so no ssh config was read: going on with the default keys and known_hosts")
	s := defaultSettings(wanted)
	s.IdentityFiles = []string{"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ecdsa_sk", "~/.ssh/id_ed25519", "~/.ssh/id_ed25519_sk"}
	s.Methods = []string{MethodKey, MethodInteractive, MethodPassword}
	if len(r.options.IdentityFiles) > 0 && !wanted.IsJump {
		s.IdentityFiles = r.options.IdentityFiles
	}
	return s
}

// askSSH also returns the config files that ssh read, or none if it cannot tell them all.
func (r *Resolver) askSSH(ctx context.Context, configFile string, wanted Request) (_ *Settings, files []string, _ error) {
	arguments := r.arguments(configFile, wanted)
	command := exec.CommandContext(ctx, r.Program, slices.Concat([]string{"-G", "-T", "-v"}, arguments, []string{"--", wanted.Host})...)
	output, log, logIsWhole, err := runToEnd(ctx, command)
	files, messages := parseLog(log)
	if err != nil {
		why := cmp.Or(display.LastLines(messages), err.Error())
		if ctx.Err() != nil {
			why = context.Cause(ctx).Error()
		}
		check := display.Command(slices.Concat([]string{"ssh", "-G"}, arguments, []string{wanted.Host})...)
		return nil, nil, hint.With(fmt.Errorf("ssh cannot read its config: %s", why), "fix the config until this works: %s", check)
	}
	for line := range strings.Lines(messages) {
		r.options.Warn("ssh: %s", display.Printable(strings.TrimSpace(line)))
	}
	settings := parseSettings(wanted, output)
	settings.MayUseKeychain = r.mayUseKeychain(files)
	if !logIsWhole {
		files = nil
	}
	return settings, files, nil
}

// parseLog splits the stderr of ssh -v into the config files that it read, and what it would print without -v.
func parseLog(log string) (files []string, messages string) {
	var rest strings.Builder
	for line := range strings.Lines(log) {
		file, isFile := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "debug1: Reading configuration data ")
		switch {
		case isFile && !slices.Contains(files, file): // a final pass reads them all again
			files = append(files, file)
		case !strings.HasPrefix(line, "debug") && !strings.HasPrefix(line, "OpenSSH_"):
			rest.WriteString(line)
		}
	}
	return files, rest.String()
}

// runToEnd returns all of stdout, however busy this machine is. It does not wait
// long for the end of stderr, which a child of a Match exec may hold.
func runToEnd(ctx context.Context, command *exec.Cmd) (stdout, stderr string, stderrIsWhole bool, err error) {
	var log bytes.Buffer
	command.Stderr, command.WaitDelay = &log, 200*time.Millisecond
	pipe, err := command.StdoutPipe()
	if err != nil {
		return "", "", false, err
	}
	if err := command.Start(); err != nil {
		return "", "", false, err
	}
	defer context.AfterFunc(ctx, func() { _ = pipe.Close() })()
	output, readErr := io.ReadAll(pipe)
	err = command.Wait()
	if errors.Is(err, exec.ErrWaitDelay) {
		return string(output), log.String(), false, readErr
	}
	return string(output), log.String(), true, cmp.Or(err, readErr)
}

// Arguments returns the flags that give ssh the same settings. The host is not among them.
func (r *Resolver) Arguments(wanted Request, s *Settings) []string {
	if s.User == r.options.DefaultUser {
		wanted.User = s.User
	}
	return r.arguments(r.options.ConfigFile, wanted)
}

func (r *Resolver) arguments(configFile string, wanted Request) []string {
	var arguments []string
	add := func(flag, value string) {
		if value != "" {
			arguments = append(arguments, flag, value)
		}
	}
	add("-F", configFile)
	add("-l", wanted.User)
	add("-J", wanted.Jump)
	if wanted.Port != 0 {
		add("-p", strconv.Itoa(wanted.Port))
	}
	if !wanted.IsJump {
		for _, file := range r.options.IdentityFiles {
			add("-i", file)
		}
	}
	return arguments
}

// configNamesUser tells "User me" from no User at all, which ssh -G prints
// alike. It asks again with one more User after the real config: the first wins.
func (r *Resolver) configNamesUser(ctx context.Context, wanted Request, s *Settings) bool {
	const unnamed = "fleet-no-user-named"
	if !strings.HasSuffix(strings.ToLower(`\`+s.User), strings.ToLower(`\`+localLogin().name)) {
		return true
	}
	files := []string{expandHome("~/.ssh/config"), "/etc/ssh/ssh_config"}
	if runtime.GOOS == "windows" {
		files[1] = expandHome(programDataToken + "/ssh/ssh_config")
	}
	if r.options.ConfigFile != "" {
		absolute, _ := filepath.Abs(r.options.ConfigFile)
		files = []string{absolute}
	}
	if r.options.ConfigFile == os.DevNull { // ssh refuses to include a file that all can write to
		return false
	}
	wrapper, err := os.CreateTemp("", "fleet-ssh-config-")
	if err != nil {
		return true
	}
	defer func() { _ = os.Remove(wrapper.Name()) }()
	var text string
	for _, file := range files {
		text += `Include "` + filepath.ToSlash(file) + "\"\n"
	}
	_, err = wrapper.WriteString(text + "User " + unnamed + "\n")
	if errors.Join(err, wrapper.Close()) != nil {
		return true
	}
	wrapped, _, err := r.askSSH(ctx, wrapper.Name(), wanted)
	return err != nil || wrapped.User != unnamed
}
