//go:build linux

package ssh_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
)

func TestIncludeMatchAndTokens(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Port: 2222})[0]
	l := newLaptop(t, "Include $DIR/*.conf", `Match originalhost big exec "test %p = 2222"`, "User bob",
		`IdentityFile "$DIR/key of %r for %n"`, `UserKnownHostsFile "$DIR/known hosts" $DIR/missing`)
	l.write("gpus.conf", "Host big\nHostName "+strings.ToUpper(host.Name)+"\nPort 2222\nRequestTTY force\nRemoteCommand tmux\n")
	l.sh(`cp "$1" "key of bob for big"; cp "$2/.ssh/known_hosts" "known hosts"`, labKey("bob"), lab.Home("bob"))
	l.mustBe("big", "bob@"+host.Name)
}

func TestWhichLoginWins(t *testing.T) {
	t.Parallel()
	host := sshdHost(t)
	for _, c := range []struct{ name, target, flag, config, want string }{
		{"the target's", "alice@", "bob", "User bob", "alice"},
		{"the flag's", "", "alice", "User bob", "alice"},
		{"the config's", "", "", "User bob", "bob"},
		{"the config's, though it is the local login", "", "", "User root", "root"},
		{"the default", "", "", "", "carol"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLaptop(t)
			l.write("config", c.config+"\nUserKnownHostsFile "+lab.Home("alice")+"/.ssh/known_hosts\nHost other\nPort 1\n")
			l.options.User, l.options.DefaultUser = c.flag, "carol"
			l.options.IdentityFiles = []string{labKey("alice"), labKey("bob"), labKey("carol")}
			if c.want == "root" {
				l.mustFail(host.Name, "the login as root was refused", "")
			} else {
				l.mustBe(c.target+host.Name, c.want+"@"+host.Name)
			}
		})
	}
}

func TestWithoutTheSSHProgram(t *testing.T) {
	bastion := sshdHost(t)
	hosts, l := hostsBehind(t, bastion, 2), newLaptop(t)
	l.sh(`mkdir -p "$1"; cp "$2" "$1"`, lab.Home("root")+"/.ssh", labKey("alice"))
	t.Cleanup(func() { _ = os.RemoveAll(lab.Home("root") + "/.ssh") })
	l.options.DefaultUser, l.options.Jump, l.options.AcceptNew = "alice", "alice@"+bastion.Name, true
	t.Setenv("PATH", l.dir)
	l.mustReach(hosts...)
	if warnings := l.noted(&l.warnings); len(warnings) != 1 || !strings.Contains(warnings[0], "no ssh program") {
		t.Errorf("got warnings %q; want one, about ssh", warnings)
	}
}

func TestEachFailureToConnectHasItsNextStep(t *testing.T) {
	t.Parallel()
	host, l := sshdHost(t), newLaptop(t)
	l.mustFail("nowhere", "the name is not known", "spelling")
	l.mustFail(host.Name+":23", "cannot connect to port 23: connection refused", "sshd listens")
	newLaptop(t, "Prot 22").mustFail(host.Name, "Bad configuration option: prot", "ssh -G -F")

	for _, target := range []remote.Target{{Host: "-oPort=1"}, {Host: "a;b"}, {Host: "a", User: "$x"}, {}} {
		if _, err := l.dialer().Dial(t.Context(), target); !remote.IsUnreachable(err) || !strings.Contains(err.Error(), "not valid") {
			t.Errorf("%+v: got %v; want it refused", target, err)
		}
	}

	host.Cut(t)
	impatient := newLaptop(t, `Match host slow exec "sleep 5"`)
	impatient.options.Timeout = time.Second
	impatient.mustFail(host.Name, "timed out after 1s", "")
	impatient.mustFail("slow", "ssh cannot read its config: timed out", "ssh -G")
}

// listenAndSay is a server on loopback that says its piece to each client, and
// hangs up unless it has nothing to say.
func listenAndSay(t *testing.T, piece string) (address string, connected <-chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	arrivals := make(chan struct{}, 100)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			arrivals <- struct{}{}
			if piece != "" {
				_, _ = conn.Write([]byte(piece))
				_ = conn.(*net.TCPConn).CloseWrite()
			}
		}
	}()
	return listener.Addr().String(), arrivals
}

func TestAPenalisedAddressIsExplained(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.options.Timeout = 3 * time.Second
	address, _ := listenAndSay(t, "Not allowed at this time\r\n")
	l.mustFail(address, "Not allowed at this time", "PerSourcePenalties")
}

func TestCancellingEndsADial(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	address, connected := listenAndSay(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-connected; cancel() }()
	if _, err := l.dial(ctx, address); !errors.Is(err, context.Canceled) || remote.IsUnreachable(err) {
		t.Errorf("got %v; want the context's error", err)
	}
	go func() { <-connected; _ = l.dialer().Close() }()
	l.mustFail(address, "the dialer is closed", "")
}

func TestAConnectionOutlivesItsDialsContext(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t)
	host := hostsBehind(t, bastion, 1)[0]
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := jumpingThrough(t, bastion).dial(ctx, host.Name)
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Run(t.Context(), remote.Script{Name: "true", Text: ":"}); err != nil {
		t.Error(err)
	}
}

func TestKeepaliveTellsSilenceFromIdleness(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t)
	host := hostsBehind(t, bastion, 1)[0]
	conn, err := jumpingThrough(t, bastion, "Host "+host.Name, "ServerAliveInterval 1").dial(t.Context(), host.Name)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Run(t.Context(), remote.Script{Name: "idle", Text: "sleep 5"}); err != nil {
		t.Fatal(err)
	}
	bastion.Cut(t)
	if _, err := conn.Run(t.Context(), remote.Script{Name: "cut", Text: ":"}); !remote.IsUnreachable(err) {
		t.Errorf("got %v; want a lost connection", err)
	}
}
