package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("exec", 10, measureExec) }

func measureExec(b *bench) {
	const work, count = "`exec -- true`, 64 hosts", 64
	hosts := b.boot(count, lab.HostSpec{}, 0)
	all := names(hosts)
	list := strings.Join(all, ",")
	ranOnce := b.oneCommandEach(hosts)
	by := func(name string, runs int, command func() *exec.Cmd) contender {
		return contender{name: name, command: command, check: ranOnce, runs: runs, skipsWarmUp: runs > 0}
	}
	peer := func(name string, runs int, program string, args ...string) contender {
		return by(name, runs, func() *exec.Cmd { return command(program, args...) })
	}
	contenders := []contender{
		by("fleet", 0, func() *exec.Cmd { return fleetOn(all, "exec", "--", "true") }),
		by("the floor", 0, func() *exec.Cmd { return floorOn(all, "true") }),
	}
	contenders = append(contenders, b.kept(contenders[0]))
	contenders[2].name = "fleet, kept"
	toFloor := func(times []timing) {
		b.atMost(work, times[0], times[1], 1.3)
		b.atMost("the same, kept", times[2], times[1], 0.4)
	}
	if b.noPeers {
		toFloor(b.race(work, 11, contenders...))
		return
	}

	// Each peer is told to work on all hosts at once, as fleet and the floor do.
	fanOut := fmt.Sprint(count)
	pdsh := []string{"-R", "ssh", "-S", "-f", fanOut, "-w", list, "true"}
	onOpenSSH := []contender{
		peer("pdsh", 3, "pdsh", pdsh...),
		peer("pssh", 3, "parallel-ssh", "-p", fanOut, "-H", strings.Join(all, " "), "true"),
		peer("ClusterShell", 3, "clush", "-S", "-n", "-f", fanOut, "-w", list, "true"),
		peer("Ansible, `raw`", 1, "env", "ANSIBLE_SSH_ARGS=-C", "ansible", "all", "-i", list, "-f", fanOut, "-m", "raw", "-a", "true"),
	}
	project := b.folder()
	b.must(os.WriteFile(project+"/fabfile.py", []byte(fabfile), 0o644))
	b.must(os.WriteFile(project+"/ssh_config", []byte("Match exec true\n"), 0o644))
	others := []contender{
		by("fleet, with a `Match exec`", 2, func() *exec.Cmd { return fleetOn(all, "-F", project+"/ssh_config", "exec", "--", "true") }),
		peer("Fabric", 1, "fab", "-r", project, "everywhere", list),
		peer("pdsh, with curve25519", 2, "env", append([]string{"PDSH_SSH_ARGS_APPEND=-oKexAlgorithms=curve25519-sha256", "pdsh"}, pdsh...)...),
	}
	times := b.race(work, 11, slices.Concat(contenders, onOpenSSH, others)...)
	toFloor(times)
	fastest := slices.MinFunc(times[len(contenders):][:len(onOpenSSH)], func(a, b timing) int { return int(a.median() - b.median()) })
	b.fasterBy("", times[0], fastest, 3.5)
}

// fabfile is needed because `fab -H` takes one host after another.
const fabfile = `from fabric import ThreadingGroup, task

@task
def everywhere(c, hosts):
    ThreadingGroup(*hosts.split(",")).run("true", in_stream=False)
`

// oneCommandEach is a check that each host's sshd has started just one command since the last check.
func (b *bench) oneCommandEach(hosts []*lab.Host) func(string) error {
	checks := 0
	return func(string) error {
		checks++
		for _, host := range hosts {
			if ran := strings.Count(host.SSHLog(b), "Starting session: command") - (checks - 1); ran != 1 {
				return fmt.Errorf("%s ran %d commands", host.Name, ran)
			}
		}
		return nil
	}
}
