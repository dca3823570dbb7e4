//go:build linux

package exec_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestEveryRouteUnderEveryShell(t *testing.T) {
	t.Parallel()
	outer := lab.Start(t, lab.HostSpec{})[0]
	inner := lab.Start(t, lab.HostSpec{Behind: outer})[0]
	routes := map[string]struct {
		behind       *lab.Host
		sshd, config string
	}{
		"direct":         {},
		"two jumps":      {behind: inner, config: "ProxyJump " + outer.Name + "," + inner.Name},
		"proxy command":  {behind: outer, config: "ProxyCommand ssh -o KexAlgorithms=curve25519-sha256 -W %h:%p " + outer.Name},
		"control master": {config: "ControlPath HOME/master"},
		"system ssh":     {sshd: "KexAlgorithms sntrup761x25519-sha512@openssh.com"}, // which Go lacks
	}
	shells := map[string]lab.HostSpec{
		"bash":     {},
		"fish":     {Shell: "fish"},
		"tcsh":     {Shell: "tcsh"},
		"noisy rc": {RC: "echo Welcome; printf 'no newline'; echo Quota low >&2"},
	}
	for routeName, route := range routes {
		for shellName, spec := range shells {
			t.Run(routeName+"/"+shellName, func(t *testing.T) {
				t.Parallel()
				spec.Behind, spec.SSHD = route.behind, []string{"MaxSessions 2", route.sshd}
				host, u := lab.Start(t, spec)[0], user.New(t, "alice")
				u.Write("config", "Host "+host.Name+"\n"+strings.ReplaceAll(route.config, "HOME", u.Home)+"\n")
				if routeName == "control master" {
					startMaster(t, u, host)
				}
				on := func(args ...string) []string {
					return append([]string{"-F", u.Path("config"), "on", host.Name}, args...)
				}
				checkExec(t, u, on)
				checkCopies(t, u, host, on)

				// The command reads none of its input, so every buffer on the way is full.
				p := u.StartWithInput(endless(t), on("exec", "--", brood)...).Await("started")
				awaitSleepers(t, host, "4")
				if routeName == "system ssh" {
					p.Signal(os.Interrupt).Wait().Exits(130)
				} else {
					p.Signal(syscall.SIGKILL)
				}
				awaitSleepers(t, host, "0")
				awaitNothingLeft(t, host)
			})
		}
	}
}

// startMaster leaves the master as the only way in.
func startMaster(t *testing.T, u *user.User, host *lab.Host) {
	master := lab.Command("alice", "ssh", "-F", u.Path("config"), "-M", "-N", host.Name)
	if err := master.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = master.Process.Kill(), master.Wait() })
	user.Eventually(t, "the master listens", func() bool { _, err := os.Stat(u.Home + "/master"); return err == nil })
	host.Run(t, "alice", "rm .ssh/authorized_keys")
}

func checkExec(t *testing.T, u *user.User, on func(...string) []string) {
	const awkward = "it's \"$HOME\" `id` \\n \\\\ !1 *\n é 日本"
	input := strings.Repeat("\x00\xff\r\nsome text", 250_000)
	got := u.StartWithInput(strings.NewReader(input), on("exec", "--no-prefix", "--",
		"sh", "-c", `printf '%s|' "$@" "$(sha256sum)"; printf '\000\377'; echo aside >&2; exit 7`, "sh", awkward, "")...).Wait().Exits(1)
	equal(t, "stdout", got.Stdout, fmt.Sprintf("%s||%x  -|\x00\xff", awkward, sha256.Sum256([]byte(input))))
	if !strings.HasPrefix(got.Stderr, "aside\nfleet: error: ") || !strings.HasSuffix(got.Stderr, ": exit code 7\n") {
		t.Errorf("stderr is not just the command's and its code: %s", got)
	}
	text := ask(u, on("exec", "--", `for n in {1..3}; do echo "$n!"; done | tr -d '\n'; echo " $USER"`)...).Hosts[0]
	equal(t, "shell text", text.Stdout+text.Stderr, "1!2!3! alice\n")
}

const listing = `find . -mindepth 1 -printf '%p %y %m %l\n' -type f -printf '%Ts ' -exec sha256sum {} ';' | LC_ALL=C sort`

func checkCopies(t *testing.T, u *user.User, host *lab.Host, on func(...string) []string) {
	local(t, u, `mkdir -p tree/sub/empty && cd tree && : >nothing && echo text >"it's \$a é" && head -c 1500000 /dev/urandom >sub/large &&
		chmod 751 sub/large && chmod 600 nothing && chmod 750 sub && ln -s sub/large link && find . -type f -exec touch -d 2020-01-01 {} +`)
	want := local(t, u, "cd tree && "+listing)
	u.OK(on("put", "tree", "~/there")...)
	equal(t, "put", host.Run(t, "alice", "cd there && "+listing), want)
	u.OK(on("get", "there", "back")...)
	equal(t, "get", local(t, u, "cd back/"+host.Name+"/there && "+listing), want)
}

func TestFiftyHostsBehindOneStrictBastion(t *testing.T) {
	t.Parallel()
	bastion := lab.Start(t, lab.HostSpec{SSHD: []string{"MaxStartups 3:100:4"}})[0]
	u, prefix, _ := startFamily(t, "alice", slices.Repeat([]lab.HostSpec{{Behind: bastion, SSHD: []string{"MaxSessions 2"}}}, 50)...)
	got := u.StartWithInput(strings.NewReader("to all\n"), "-J", bastion.Name, "--connect-timeout", "2m", "exec", "-b", "--", "cat").Wait().Exits(0)
	equal(t, "output", got.Stdout, "---------------\n"+prefix+"[1-50] (50)\n---------------\nto all\n")
	equal(t, "logins to the bastion", strings.Count(bastion.SSHLog(t), "Accepted publickey"), "1")
}
