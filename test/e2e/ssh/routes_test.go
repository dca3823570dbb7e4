//go:build linux

package ssh_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
)

// onlyOpenSSHKex is a key exchange that Go lacks.
const onlyOpenSSHKex = "KexAlgorithms sntrup761x25519-sha512@openssh.com"

func TestEveryRouteUnderEveryShell(t *testing.T) {
	t.Parallel()
	outer := sshdHost(t)
	inner := lab.Start(t, lab.HostSpec{Behind: outer})[0]
	routes := map[string]func(*testing.T, lab.HostSpec) (*laptop, *lab.Host){
		"direct": func(t *testing.T, spec lab.HostSpec) (*laptop, *lab.Host) {
			return newLaptop(t), lab.Start(t, spec)[0]
		},
		"two jumps": func(t *testing.T, spec lab.HostSpec) (*laptop, *lab.Host) {
			spec.Behind = inner
			host := lab.Start(t, spec)[0]
			return newLaptop(t, "Host "+host.Name, "ProxyJump "+outer.Name+",alice@"+inner.Name+":22"), host
		},
		"proxy command": func(t *testing.T, spec lab.HostSpec) (*laptop, *lab.Host) {
			spec.Behind = outer
			host := lab.Start(t, spec)[0]
			return newLaptop(t, "Host "+host.Name, "ProxyCommand ssh -F $DIR/config -W %h:%p %r@"+outer.Name), host
		},
		"control master": func(t *testing.T, spec lab.HostSpec) (*laptop, *lab.Host) {
			host, l := lab.Start(t, spec)[0], newLaptop(t, "ControlPath $DIR/master")
			l.startMaster(host.Name)
			host.Run(t, "alice", "rm .ssh/authorized_keys")
			return l, host
		},
		"system ssh": func(t *testing.T, spec lab.HostSpec) (*laptop, *lab.Host) {
			spec.SSHD = []string{onlyOpenSSHKex}
			return newLaptop(t), lab.Start(t, spec)[0]
		},
	}
	shells := map[string]lab.HostSpec{
		"bash":     {},
		"fish":     {Shell: "fish"},
		"tcsh":     {Shell: "tcsh"},
		"noisy rc": {RC: "echo Welcome; printf 'no newline'; echo Quota low >&2"},
	}
	for routeName, setUp := range routes {
		for shellName, spec := range shells {
			t.Run(routeName+"/"+shellName, func(t *testing.T) {
				t.Parallel()
				l, host := setUp(t, spec)
				conn, err := l.dial(t.Context(), host.Name)
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				checkRunsOver(t, conn)
				checkUploadsOver(t, conn, host)
			})
		}
	}
}

func checkRunsOver(t *testing.T, conn *remote.Conn) {
	const awkward = "it's \"$HOME\" `id` \\n \\\\ !1 *\n é 日本"
	for _, c := range []struct {
		script remote.Script
		want   string
	}{
		{remote.Script{Name: "nothing", Text: ":"}, ""},
		{remote.Script{Name: "arguments", Text: `printf '%s|' "$@"`, Args: []string{awkward, ""}}, awkward + "||"},
		{remote.Script{Name: "bytes", Text: `printf '\000\377\r\n'; echo aside >&2`}, "\x00\xff\r\n"},
		{remote.Script{Name: "more than a window", Text: `head -c 3000000 /dev/zero`}, strings.Repeat("\x00", 3000000)},
	} {
		if got, err := conn.Run(t.Context(), c.script); err != nil || string(got) != c.want {
			t.Errorf("%s: got %.80q, %v; want %.80q", c.script.Name, got, err, c.want)
		}
	}
	_, err := conn.Run(t.Context(), remote.Script{Name: "failure", Text: "exit 7"})
	if exit, ok := errors.AsType[*remote.ExitError](err); !ok || exit.Code != 7 {
		t.Errorf("got %v; want exit code 7", err)
	}
}

func checkUploadsOver(t *testing.T, conn *remote.Conn, host *lab.Host) {
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	contents := map[string][]byte{"empty": {}, "it's $a é": []byte("text\n"), "large": large}
	upload := transfer.Upload{Dir: host.Run(t, "alice", "mktemp -d")}
	for name, content := range contents {
		upload.Files = append(upload.Files, transfer.NewFile(name, 0o640, content))
	}
	if _, err := upload.Run(t.Context(), conn); err != nil {
		t.Fatal(err)
	}
	for name, want := range contents {
		if got, err := os.ReadFile(host.Path(upload.Dir + "/" + name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s arrived as %d bytes, %v; want the %d sent", name, len(got), err, len(want))
		}
	}
}
