//go:build linux

package lab_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// result is what a command printed, trimmed, with its exit code on a last line unless that is 0.
func result(cmd *exec.Cmd) string {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s\n%v", strings.TrimSpace(string(out)), err)
	}
	return strings.TrimSpace(string(out))
}

func ssh(login string, args ...string) string {
	return result(lab.Command(login, "ssh", append([]string{"-o", "BatchMode=yes"}, args...)...))
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got:\n%s\nwant it to hold:\n%s", got, want)
	}
}

func TestPlainHost(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{})[0]
	equal(t, ssh("alice", host.Name, "hostname; id -Gn; umask; pwd"), host.Name+"\nalice docker\n0077\n/home/alice")
	equal(t, ssh("carol", host.Addr, "id -Gn; command -v docker docker-compose nvidia-smi; ls /proc/driver"), "carol")
	equal(t, host.Run(t, "bob", "echo "+lab.Password+" | sudo -S id -un"), "root")
	equal(t, result(exec.Command("ssh", "-F", lab.SSHConfig(t, "bob"), host.Name, "id -un")), "bob")
	contains(t, host.SSHLog(t), "Accepted publickey for bob")

	equal(t, result(lab.Command("alice", "scp", "/etc/hostname", host.Name+":copy")), "")
	copied, err := os.ReadFile(host.Path("/home/alice/copy"))
	equal(t, fmt.Sprint(string(copied), err), "laptop\n<nil>")
}

func TestShellsReadTheirRC(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "fish", "tcsh", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			host := lab.Start(t, lab.HostSpec{Shell: shell, RC: "echo noise"})[0]
			equal(t, ssh("alice", host.Name, "basename $SHELL"), "noise\n"+shell)
		})
	}
}

func TestNetwork(t *testing.T) {
	t.Parallel()
	bastion := lab.Start(t, lab.HostSpec{SharedHome: t.Name()})[0]
	inner := lab.Start(t, lab.HostSpec{Behind: bastion, Port: 2222, SharedHome: t.Name()})[0]
	bastion.Run(t, "alice", "echo shared >note")
	contains(t, ssh("alice", "-p", "2222", inner.Name, "true"), "Network is unreachable")
	equal(t, ssh("alice", "-p", "2222", "-J", bastion.Name, inner.Name, "hostname; cat note"), inner.Name+"\nshared")

	bastion.Cut(t)
	_, err := net.DialTimeout("tcp", bastion.Name+":22", 500*time.Millisecond)
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
		t.Errorf("dialling a host that is cut off gave %v, want a time-out", err)
	}
	bastion.Mend(t)
	equal(t, ssh("alice", bastion.Name, "echo back"), "back")
}

func TestBadSSHDLineFailsTheBoot(t *testing.T) {
	t.Parallel()
	lab.Require(t)
	_, err := lab.Boot(lab.HostSpec{SSHD: []string{"NoSuchOption yes"}})
	contains(t, fmt.Sprint(err), "NoSuchOption")
}
