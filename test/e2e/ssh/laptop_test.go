//go:build linux

package ssh_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// A laptop is a user's side of SSH: a config, keys, and a Dialer made from them.
type laptop struct {
	t       *testing.T
	dir     string
	options remote.Options
	dialer  func() *remote.Dialer

	mu                       sync.Mutex
	questions, warnings, log []string
}

// newLaptop logs in as alice, with her key unless config names another.
// $DIR in config is the laptop's folder.
func newLaptop(t *testing.T, config ...string) *laptop {
	t.Helper()
	l := &laptop{t: t, dir: lab.TempDir(t, "root")}
	text := strings.ReplaceAll(strings.Join(config, "\n"), "$DIR", l.dir)
	text += "\nHost *\nUser alice\nUserKnownHostsFile " + lab.Home("alice") + "/.ssh/known_hosts\n"
	if !strings.Contains(text, "IdentityFile") {
		text += "IdentityFile " + labKey("alice") + "\n"
	}
	l.options = remote.Options{
		ConfigFile: l.write("config", text),
		Timeout:    time.Minute,
		Warn:       func(message string) { l.note(&l.warnings, message) },
		Logf:       func(format string, args ...any) { l.note(&l.log, fmt.Sprintf(format, args...)) },
	}
	l.dialer = sync.OnceValue(func() *remote.Dialer {
		dialer := remote.NewDialer(l.options)
		t.Cleanup(func() { _ = dialer.Close() })
		return dialer
	})
	return l
}

func labKey(login string) string { return lab.Home(login) + "/.ssh/id_ed25519" }

func (l *laptop) note(list *[]string, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, text)
}

func (l *laptop) noted(list *[]string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(*list)
}

func (l *laptop) write(name, text string) string {
	l.t.Helper()
	path := filepath.Join(l.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		l.t.Fatal(err)
	}
	return path
}

// sh runs a script in the laptop's folder.
func (l *laptop) sh(script string, args ...string) string {
	l.t.Helper()
	command := exec.Command("sh", slices.Concat([]string{"-ec", script, "sh"}, args)...)
	command.Dir = l.dir
	output, err := command.CombinedOutput()
	if err != nil {
		l.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// background runs a program until the test ends, and waits for its socket.
func (l *laptop) background(socket, program string, args ...string) *exec.Cmd {
	l.t.Helper()
	command := exec.Command(program, args...)
	if err := command.Start(); err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	user.Eventually(l.t, program+" listens", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	return command
}

// startAgent listens at $DIR/agent.
func (l *laptop) startAgent(keys ...string) {
	l.t.Helper()
	l.background(l.dir+"/agent", "ssh-agent", "-D", "-a", l.dir+"/agent")
	user.Eventually(l.t, "the agent takes connections", func() bool { // its socket is there before it listens
		conn, err := net.Dial("unix", l.dir+"/agent")
		return err == nil && conn.Close() == nil
	})
	l.sh(`SSH_AUTH_SOCK=agent ssh-add "$@"`, keys...)
}

// startMaster listens at $DIR/master.
func (l *laptop) startMaster(host string) *exec.Cmd {
	l.t.Helper()
	return l.background(l.dir+"/master", "ssh", "-F", l.options.ConfigFile, "-M", "-N", "-S", l.dir+"/master", host)
}

// lockKey copies alice's key to $DIR/locked, with the passphrase "open sesame".
func (l *laptop) lockKey(flags ...string) {
	l.t.Helper()
	l.sh(`cp `+labKey("alice")+` locked; ssh-keygen -q -p -a 1 -N "open sesame" -f locked "$@"`, flags...)
}

// authorize lets alice log in to host with a key in the laptop's folder.
func (l *laptop) authorize(host *lab.Host, key string) {
	l.t.Helper()
	l.sh(`cat "$1.pub" >>"$2"`, key, host.Path("/home/alice/.ssh/authorized_keys"))
}

func (l *laptop) dial(ctx context.Context, host string) (*remote.Conn, error) {
	target, err := remote.ParseTarget(host)
	if err != nil {
		return nil, err
	}
	return l.dialer().Dial(ctx, target)
}

// whoami returns login@hostname, as the host sees them.
func (l *laptop) whoami(host string) (string, error) {
	conn, err := l.dial(l.t.Context(), host)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	output, err := conn.Run(l.t.Context(), remote.Script{Name: "whoami", Text: `printf %s@%s "$(id -un)" "$(uname -n)"`})
	return string(output), err
}

func (l *laptop) mustBe(host, want string) {
	l.t.Helper()
	if got, err := l.whoami(host); err != nil || got != want {
		l.t.Errorf("%s: got %q, %v; want %q\n%s", host, got, err, want, strings.Join(l.noted(&l.log), "\n"))
	}
}

// mustReach logs in to all hosts at once, as alice.
func (l *laptop) mustReach(hosts ...*lab.Host) {
	l.t.Helper()
	var group sync.WaitGroup
	for _, host := range hosts {
		group.Go(func() { l.mustBe(host.Name, "alice@"+host.Name) })
	}
	group.Wait()
}

func (l *laptop) mustFail(host, message, nextStep string) {
	l.t.Helper()
	_, err := l.whoami(host)
	if !remote.IsUnreachable(err) || !strings.Contains(err.Error(), message) || !strings.Contains(hint.Of(err), nextStep) {
		l.t.Errorf("%s: got %v (hint %q); want unreachable, %q (hint %q)", host, err, hint.Of(err), message, nextStep)
	}
}

func (l *laptop) mustHaveAsked(count int) []string {
	l.t.Helper()
	questions := l.noted(&l.questions)
	if len(questions) != count {
		l.t.Fatalf("asked %q; want %d questions", questions, count)
	}
	return questions
}

// types puts a user at the terminal who gives these answers, the last one for ever.
func (l *laptop) types(answers ...string) {
	l.answers(func(context.Context, string) string { return answers[min(len(l.noted(&l.questions)), len(answers))-1] })
}

func (l *laptop) answers(answer func(ctx context.Context, question string) string) {
	l.options.Prompter = &typist{laptop: l, answer: answer}
}

type typist struct {
	*laptop
	answer func(ctx context.Context, question string) string
	busy   atomic.Bool
}

func (u *typist) Secret(ctx context.Context, question string) (string, error) {
	if u.busy.Swap(true) {
		u.t.Errorf("%q was asked during another question", question)
	}
	defer u.busy.Store(false)
	u.note(&u.questions, question)
	return u.answer(ctx, question), ctx.Err()
}

func (u *typist) Line(ctx context.Context, question string) (string, error) {
	return u.Secret(ctx, question)
}

func (u *typist) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := u.Secret(ctx, question)
	return answer == "yes", err
}

func sshdHosts(t *testing.T, count int, sshd ...string) []*lab.Host {
	t.Helper()
	return lab.Start(t, slices.Repeat([]lab.HostSpec{{SSHD: sshd}}, count)...)
}

func sshdHost(t *testing.T, sshd ...string) *lab.Host {
	t.Helper()
	return sshdHosts(t, 1, sshd...)[0]
}

func mustHaveLogged(t *testing.T, text string, count int, hosts ...*lab.Host) {
	t.Helper()
	var log string
	user.Eventually(t, "sshd logs "+text, func() bool {
		log = ""
		for _, host := range hosts {
			log += host.SSHLog(t)
		}
		return strings.Count(log, text) >= count
	})
	if got := strings.Count(log, text); got != count {
		t.Errorf("sshd logged %q %d times; want %d\n%s", text, got, count, log)
	}
}
