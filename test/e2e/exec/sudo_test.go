//go:build linux

package exec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const givenPassword = "FLEET_SUDO_PASSWORD=" + lab.Password

func addRules(t *testing.T, host *lab.Host, rules ...string) {
	t.Helper()
	host.Run(t, "root", "cat >>/etc/sudoers <<'END'\nDefaults logfile=/var/log/sudo.log, loglinelen=0, use_pty\n"+strings.Join(rules, "\n")+"\nEND")
}

// recordPasswords makes the host note every password that sudo is given.
func recordPasswords(t *testing.T, host *lab.Host) (tried func() string) {
	t.Helper()
	host.Run(t, "root", `printf '#!/bin/sh\ntr -d "\\0" >>/run/tried; echo >>/run/tried\n' >/run/note; chmod 755 /run/note; : >/run/tried
		sed -i '1i auth optional pam_exec.so seteuid expose_authtok /run/note' /etc/pam.d/sudo`)
	return func() string { return host.Run(t, "root", "xargs </run/tried") }
}

func TestSudoAsksOnceAndOnlyIfItMust(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", lab.HostSpec{}, lab.HostSpec{Shell: "fish"}, lab.HostSpec{Shell: "tcsh"}, lab.HostSpec{RC: "echo hello; printf no-newline >&2"})
	addRules(t, hosts[0], "alice ALL=(ALL) NOPASSWD: ALL")
	addRules(t, hosts[1], "Defaults lecture=always, log_output")
	addRules(t, hosts[2], "Defaults timestamp_type=global")
	addRules(t, hosts[3])

	u.OnTerminal("on", gpu+"1", "exec", "--sudo", "--", "id -un").Wait().Exits(0).Says("root").Omits("password")
	u.Fleet("exec", "--sudo", "--", "id -un").Exits(1).Says(gpu+"1: root", gpu+"[2-4]: sudo wants a password", "FLEET_SUDO_PASSWORD")

	got := u.OnTerminal("exec", "--sudo", "--parallel", "2", "-b", "--", "id -un").Await("sudo password for alice:").Type(lab.Password + "\n").Wait()
	got.Exits(0).Says(gpu+"[1-4] (4)", "root").Omits("great power")
	equal(t, "questions", strings.Count(got.Stdout, "sudo password"), "1")

	u.Env = []string{givenPassword}
	got = u.StartWithInput(strings.NewReader("input\n"), "exec", "--sudo", "--no-prefix", "--", "cat; env | grep lab-pass; ps -eww -o args | grep 'lab-[p]ass'; : a-secret").Wait().Exits(0)
	equal(t, "all that the command saw", got.Stdout+got.Stderr, strings.Repeat("input\n", 4))
	equal(t, "a program on this machine", u.OK("on", "local", "exec", "--", "echo $FLEET_SUDO_PASSWORD").Stdout, "local: \n")

	u.Write("daemon.json", "{}")
	u.OK("put", "--sudo", "daemon.json", "/etc/new/")
	u.OK("get", "--sudo", "/etc/shadow", "~/.ssh/authorized_keys", "out")
	equal(t, "root's file", hosts[3].Run(t, "root", "stat -c %U:%a /etc/new/daemon.json"), "root:644")
	equal(t, "fetched", local(t, u, "ls out/"+gpu+"4 | xargs"), "authorized_keys shadow")
	log := ask(u, "exec", "--sudo", "--detach", "--", "id -un").Hosts[1].Log
	user.Eventually(t, "the detached command has run as root", func() bool { return hosts[1].Run(t, "root", "cat "+log) == "root" })
	equal(t, "sudo's log", hosts[3].Run(t, "root", "grep -c -e a-secret -e lab-password /var/log/sudo.log; grep -om1 'fleet exec' /var/log/sudo.log"), "0\nfleet exec")
}

func TestARefusedPasswordIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", plainHosts(3)...)
	var logs []func() string
	for _, host := range hosts {
		logs = append(logs, recordPasswords(t, host))
	}
	u.OnTerminal("exec", "--sudo", "--", "touch /ran").Await("sudo password").Type("typo\n").Wait().Exits(1).Says("sudo refused the password", "was not tried here")
	equal(t, "tries on all hosts", logs[0]()+logs[1]()+logs[2](), "typo")
	u.OnTerminal("exec", "--sudo", "--", "touch /ran").Await("sudo password").Type("\x03").Wait().Exits(130)

	// The second host has another password, and the third does not allow sudo.
	hosts[1].Run(t, "root", "usermod -p other alice; : >/run/tried; echo 'Defaults passwd_tries=1' >>/etc/sudoers")
	hosts[2].Run(t, "root", "sed -i /^alice/d /etc/sudoers")
	u.Env = []string{givenPassword}
	u.Fleet("exec", "--sudo", "--parallel", "1", "--", "id -un").Exits(1).Says(gpu+"1: root", gpu+"2: sudo refused", gpu+"3: sudo does not let alice")
	equal(t, "tries on the second host", logs[1](), lab.Password)
	u.Fleet("on", gpu+"3,"+gpu+"1", "exec", "--sudo", "--parallel", "1", "--", "id -un").Exits(1).Says(gpu + "1: root")

	addRules(t, hosts[0], "Defaults requiretty")
	hosts[2].Run(t, "root", "rm /usr/bin/sudo")
	u.Fleet("on", gpu+"[1,3]", "exec", "--sudo", "--", "true").Exits(1).Says("must have a tty", "there is no sudo")
}

func writeProject(u *user.User) {
	u.Write("docker/docker-compose.yml", "services:\n  train:\n    build: .\n    init: true\n    environment: [TOKEN, 'FROM_HOST=${FROM_HOST}']\n    volumes: ['../out:/out']\n")
	u.Write("docker/Dockerfile", "FROM lab/cuda\n")
	u.Write(".env", "TOKEN=a-secret\n")
	u.Write("scripts/fit.py", "import os, time\nopen('/out/made', 'w').write('result')\nprint(os.environ['TOKEN'], os.environ['FROM_HOST'], flush=True)\ntime.sleep(3600)\n")
}

func cardStates(u *user.User, args ...string) string {
	return fmt.Sprint(ask(u, append(args, "availability", "--connect-timeout", "1m")...).Hosts[0].GPUs)
}

func TestSudoGivesDockerToALoginOutsideItsGroup(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]lab.ComposeKind{"compose1": lab.ComposeV1, "compose2": lab.ComposePlugin} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, gpu, hosts := startFamily(t, "carol", lab.HostSpec{GPUs: 2, Docker: true, Compose: kind, RC: `export FROM_HOST="it's the host's"; echo noise`})
			host := hosts[0]
			addRules(t, host, "Defaults timestamp_timeout=0")
			host.Run(t, "bob", "docker run -d --gpus device=0 lab/base sleep 600")
			writeProject(u)
			u.Fleet("ps").Says("may not use Docker", "--sudo")
			user.New(t, "bob").OK("on", host.Name, "--sudo", "ps") // he needs no password

			got := u.OnTerminal("--sudo", "deploy", "train", "--script", "fit", "--connect-timeout", "1m").Await("sudo password for carol:").Type(lab.Password + "\n").Wait().Exits(0)
			equal(t, "questions", strings.Count(got.Stdout, "sudo password"), "1")
			u.Env = []string{givenPassword}
			equal(t, "jobs", ask(u, "--sudo", "ps").Hosts[0].Jobs, "[{carol_train_fit_1 carol running}]")
			equal(t, "cards", cardStates(u, "--sudo"), "[{busy} {busy}]")
			equal(t, "cards by the claim alone", cardStates(u), "[{free} {busy}]")
			user.Eventually(t, "the job prints", func() bool { return strings.Contains(u.OK("--sudo", "logs").Stdout, "a-secret it's the host's") })
			equal(t, "files that are not carol's", host.Run(t, "root", `find /home/carol /var/tmp/fleet ! -name made \( ! -user carol -o ! -group carol \)`), "")
			equal(t, "who keeps the claim", host.Run(t, "root", "ps -e -o user=,args= | awk '/fleet-[h]elper/ { print $1 }' | sort -u"), "carol")

			u.OK("--sudo", "fetch")
			equal(t, "the result", u.Read("results/"+gpu+"1/out/made"), "result")
			u.OK("--sudo", "stop", "train")
			user.Eventually(t, "the supervisor lets go", func() bool { return host.Run(t, "root", "ls /var/tmp/fleet/claims") == "" })
			u.OK("--sudo", "clean").Says("removed 1 ended job")
			equal(t, "secrets in sudo's log", host.Run(t, "root", `grep -c -e a-secret -e lab-password -e "the host" /var/log/sudo.log || :`), "0")
		})
	}
}

func TestSudoForDockerAlone(t *testing.T) {
	t.Parallel()
	u, _, hosts := startFamily(t, "carol", lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposePlugin})
	host := hosts[0]
	writeProject(u)
	u.Env = []string{givenPassword}
	u.OK("--sudo", "deploy", "train", "--script", "fit", "-n", "1", "--connect-timeout", "1m")
	host.Run(t, "root", "sed -i /^carol/d /etc/sudoers")
	addRules(t, host, "carol ALL=(root) /usr/bin/docker")
	u.Fleet("--sudo", "ps").Exits(1).Says("only with NOPASSWD")

	addRules(t, host, "carol ALL=(root) NOPASSWD: /usr/bin/docker")
	u.Env = nil
	equal(t, "cards", cardStates(u, "--sudo"), "[{busy} {free}]")
	user.Eventually(t, "the job prints", func() bool { return strings.Contains(u.OK("--sudo", "logs").Stdout, "a-secret") })
	u.Fleet("--sudo", "deploy", "train", "--script", "fit", "--connect-timeout", "1m").Exits(1).Says("not enough to build or start")
	u.OK("--sudo", "stop", "train").Says("stopped 1 job")
	equal(t, "running", host.Run(t, "root", "docker ps -q"), "")
	u.OK("--sudo", "fetch").Says("1 file", "1 log")
	u.OK("--sudo", "clean")
	equal(t, "containers", host.Run(t, "root", "docker ps -aq"), "")
}

func TestDockerLogin(t *testing.T) {
	t.Parallel()
	const password = `it's "$a" \secret`
	u, gpu, hosts := startFamily(t, "alice", lab.HostSpec{Docker: true}, lab.HostSpec{Docker: true, Shell: "tcsh"})
	registry := hosts[0].StartRegistry(t, lab.RegistryOptions{User: "team", Password: password})
	image := registry.Address + "/private"
	login := func(u *user.User, password string, more ...string) user.Result {
		args := append([]string{"on", gpu + "[1-2]", "docker-login", registry.Address, "-u", "team", "--password-stdin"}, more...)
		return u.StartWithInput(strings.NewReader(password+"\r\n"), args...).Wait()
	}
	u.Fleet("docker-login", registry.Address).Exits(2).Says("--password-stdin")
	login(u, "").Exits(2)
	login(u, password, "--dry-run").Exits(0).Says("would log in")
	equal(t, "requests in a dry run", strings.Count(registry.Log(t), "/v2/"), "0")
	login(u, "typo").Exits(1).Says("the registry refused", "1 host not tried")

	got := u.OnTerminal("-v", "docker-login", registry.Address).Await("Registry user:").Type("team\n").Await("Registry password").Type(password + "\n").Wait()
	got.Exits(0).Says("logged in to "+registry.Address+" on "+gpu+"[1,2]", "unencrypted")
	hosts[0].Run(t, "alice", "docker tag lab/base "+image+" && docker push "+image)
	hosts[1].Run(t, "alice", "docker pull "+image)
	equal(t, "the mode of Docker's file", hosts[1].Run(t, "alice", "stat -c %a .docker/config.json"), "600")

	carol := user.New(t, "carol")
	carol.Env = []string{givenPassword}
	addRules(t, hosts[1])
	hosts[1].Before(t, "docker", `echo "$*" >>/tmp/arguments; env >>/tmp/arguments`)
	login(carol, password, "--sudo", "-v").Exits(0).Omits("secret")
	equal(t, "whose login it is", hosts[1].Run(t, "root", "stat -c %U /home/carol/.docker/config.json"), "carol")
	equal(t, "traces", hosts[1].Run(t, "root", "grep -c password-stdin /tmp/arguments; grep -l secret /tmp/arguments /var/log/sudo.log || :"), "1")

	registry.Stop(t)
	login(u, password).Exits(1).Says("connection refused").Omits("not tried")
}
