//go:build linux

package run_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// meet has rank 0 listen where the variables say, and every other rank call it there.
const meet = `import os, socket, time
env = os.environ
master, rank = (env["PET_MASTER_ADDR"], int(env["PET_MASTER_PORT"])), env["PET_NODE_RANK"]
if rank == "0":
    server = socket.create_server(("", master[1]))
    for _ in range(int(env["PET_NNODES"]) - 1):
        print("called by", server.accept()[0].recv(99).decode())
else:
    while True:
        try:
            socket.create_connection(master).send(f"{rank} at {env['FLEET_NODE_ADDR']}".encode())
            break
        except ConnectionRefusedError:
            time.sleep(0.05)
`

// failOnSignal has rank 1 fail once its host has /tmp/fail, while the others would run for ever.
const failOnSignal = `echo up $NODE_RANK; [ $NODE_RANK = 1 ] || exec sleep 7100; until [ -e /tmp/fail ]; do sleep 0.1; done; rm /tmp/fail; exit 7`

// states returns the number and state of each rank of the named job.
func states(u *user.User, name string) string {
	var found []string
	for _, host := range user.Decode[document](u.OK("ps", name, "--json")).Hosts {
		for _, j := range host.Jobs {
			found = append(found, fmt.Sprint(j.Node.Rank, " ", j.State))
		}
	}
	return strings.Join(found, ", ")
}

func TestRanksFindEachOtherAndAreOneJob(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2, Shell: "fish"}, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 2})
	first, small, last := hosts[0], hosts[1], hosts[2]
	alice := newProject(t, "alice", hosts...)
	alice.Write("meet.py", meet)
	alice.Write(".env", "MASTER_ADDR=localhost\n")

	alice.Fleet("run", "--nodes", "4", "--", "true").Exits(2).Says("the set has 3")
	alice.Fleet("run", "--nodes", "2", "--master-addr", "a:1", "--", "true").Exits(2)
	alice.Fleet("run", "--nodes", "3", "--gpus", "2", "--wait", "--", "true").Exits(4).Says("3 hosts at once", "even if idle")
	alice.Fleet("on", first.Name+","+"alice@"+first.Name, "run", "--nodes", "2", "--", "true").Exits(4).Says("same machine")
	alice.OK("run", "--nodes", "2", "--gpus", "2", "--dry-run", "--", "true").Says("would start", "rank 1 on "+last.Name+", GPU 0")
	alice.OK("ps").Says("no jobs")

	alice.OK("run", "--nodes", "2", "--gpus", "2", "--", `python3 meet.py; echo $MASTER_ADDR $NODE_RANK/$NNODES $PET_NPROC_PER_NODE $CUDA_VISIBLE_DEVICES; echo m >ckpt/m`).Says(
		first.Name+"[0] ", last.Name+"[1] ", "| called by 1 at "+last.Addr, "| "+first.Addr+" 1/2 2 0,1").Omits("no answer")
	alice.OK("fetch").Says("fetched 2 files")
	alice.OK("clean").Says("removed 1 ended job ")

	alice.OK("run", "--nodes", "3", "-d", "--name", "trio", "--", `echo I am $FLEET_NODE_RANK; [ $NODE_RANK = 2 ] || exec sleep 7101`).Says("keys mesh")
	user.Eventually(t, "one rank is done, and the others go on", func() bool { return states(alice, "trio") == "0 running, 1 running, 2 done" })
	alice.OK("ps").Says("RANK", "1/3", "\n1 running\n")
	alice.AwaitLog("trio", "trio[1] | I am 1")
	alice.OK("clean").Says("removed 0 ended jobs")
	alice.OK("on", small.Name, "stop", "trio").Says("stopped 1 job")
	equal(t, "after a stop on one host", states(alice, "trio"), "0 stopped, 1 stopped, 2 done")

	// A rank that cannot start takes the others with it.
	last.Run(t, "alice", "cd .fleet/*/v1 && rm -r jobs && touch jobs")
	alice.Fleet("run", "--nodes", "3", "--", "sleep 7101").Exits(125).Says("cannot write", "not every rank could start")
	equal(t, "processes", processes(t, first, "sleep 7101")+processes(t, small, "sleep 7101"), "00")
	alice.OK("free").Says("5 of 5 GPUs free")
}

func TestARankThatFailsStopsTheOthers(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1, SSHD: []string{"MaxSessions 2"}, Shell: "tcsh"}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", hosts...)
	run := func(args ...string) *user.Process {
		return alice.Start(slices.Concat([]string{"run", "--nodes", "2"}, args, []string{"--", failOnSignal})...)
	}
	fail := func() { hosts[1].Run(t, "alice", "touch /tmp/fail") }

	// The client picks a rank up again when its connection is lost.
	client := run("--name", "attached").Await("up 0").Await("up 1")
	hosts[0].Run(t, "root", "kill -KILL $(pgrep -u alice -f '^sshd')")
	client.Await("out of reach")
	fail()
	result := client.Wait().Exits(7).Says("rank 1 on " + hosts[1].Name + " failed first")
	equal(t, "starts and lines of rank 0", strings.Count(result.Stdout, "up 0"), "1")
	equal(t, "attached", states(alice, "attached"), "0 stopped, 1 failed")

	run("--name", "interrupted").Await("up 0").Await("up 1").Signal(syscall.SIGINT).Wait().Exits(130)
	equal(t, "after Ctrl-C", states(alice, "interrupted"), "0 stopped, 1 stopped")

	// To a rank, this is what a reboot is.
	client = run("--name", "lost").Await("up 0").Await("up 1")
	hosts[1].Run(t, "root", "all=$(pgrep -u alice); kill -STOP $all; kill -KILL $all; :")
	client.Wait().Exits(125).Says("rank 1 on " + hosts[1].Name + " was lost")
	equal(t, "after a loss", states(alice, "lost"), "0 stopped, 1 failed")

	run("--name", "stranded", "-d").Wait().Exits(0).Says("keys mesh")
	fail()
	user.Eventually(t, "rank 1 has failed", func() bool { return states(alice, "stranded") == "0 running, 1 failed" })
	alice.OK("ps").Says("rank 1 of stranded has failed")
	alice.OK("on", hosts[1].Name, "kill", "stranded").Says("stopped 1 job")

	alice.OK("keys", "mesh")
	run("--name", "alone").Await("up 0").Await("up 1").Signal(syscall.SIGKILL).Wait().Omits("keys mesh")
	fail()
	user.Eventually(t, "the hosts have seen to it", func() bool { return states(alice, "alone") == "0 stopped, 1 failed" })
	alice.OK("free").Says("2 of 2 GPUs free")
}

func TestJobsThatRaceForTheSameHosts(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice, bob := newProject(t, "alice", hosts...), newProject(t, "bob", hosts[1], hosts[0])
	race := func(args ...string) (user.Result, user.Result) {
		args = append([]string{"run", "--nodes", "2"}, args...)
		a, b := alice.Start(args...), bob.Start(args...)
		return a.Wait(), b.Wait()
	}
	a, b := race("-d", "--", "sleep 7102")
	equal(t, "exit codes", slices.Sorted(slices.Values([]int{a.Code, b.Code})), "[0 4]")
	winner := map[bool]*user.User{true: alice, false: bob}[a.Code == 0]
	for _, host := range hosts {
		user.Eventually(t, "the rank has begun", func() bool { return processes(t, host, "sleep 7102") != "0" })
		equal(t, "who runs", host.Run(t, "root", "ps -o user= -p $(pgrep -d, -f '^sleep 7102')"), winner.Login)
	}
	winner.OK("kill", "run")

	a, b = race("--wait", "--", "mkdir /tmp/$CUDA_VISIBLE_DEVICES && sleep 0.5 && rmdir /tmp/$CUDA_VISIBLE_DEVICES")
	a.Exits(0)
	b.Exits(0)
}

func TestTheMasterIsWithinReachOnAFreePort(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 2})
	alice := newProject(t, "alice", hosts...)
	for i, host := range hosts {
		host.Run(t, "root", fmt.Sprintf("ip addr add 10.79.0.%d/24 dev eth0", i+1))
	}
	master := func(args ...string) user.Result {
		return alice.Fleet(slices.Concat([]string{"run", "--nodes", "2", "--dry-run"}, args, []string{"--", "true"})...)
	}
	master("--master-addr", "10.79.0.0/24").Exits(0).Says("master at 10.79.0.1:")
	master("--master-addr", "10.79.0.2").Exits(1).Says("name " + hosts[1].Name + " first")
	master("--master-addr", "10.80.0.0/24").Exits(4).Says("has no address in 10.80.0.0/24")
	// Now only the client reaches the address that it logs in by.
	hosts[0].Run(t, "root", fmt.Sprintf("iptables -w -I INPUT -p tcp -s %s -j REJECT --reject-with icmp-host-prohibited", hosts[1].Addr))
	master("--master-addr", hosts[0].Name).Exits(0).Says("no answer from the master at " + hosts[0].Name)

	hosts[0].Run(t, "root", `ulimit -n 2000; setsid python3 -c 'import socket, time
held = [socket.create_server(("", port)) for port in range(28002, 29000)]
open("/tmp/held", "w"); time.sleep(7103)' >/dev/null 2>&1 &
		until [ -e /tmp/held ]; do sleep 0.1; done`)
	var masters []string
	start := func() *user.Process { return alice.Start("run", "--nodes", "2", "-d", "--", "sleep 7103") }
	for _, client := range []*user.Process{start(), start()} {
		masters = append(masters, regexp.MustCompile(`master at (\S+)`).FindStringSubmatch(client.Wait().Exits(0).Stdout)[1])
	}
	equal(t, "masters", slices.Sorted(slices.Values(masters)), "[10.79.0.1:28000 10.79.0.1:28001]")
}

func TestRanksInContainers(t *testing.T) {
	t.Parallel()
	spec := lab.HostSpec{GPUs: 1, Docker: true, Compose: lab.ComposePlugin}
	hosts := lab.Start(t, spec, spec)
	alice := newProject(t, "alice", hosts...)
	alice.Write("meet.py", meet)
	alice.Write("docker/compose.yaml", "networks: {own: {}}\nservices:\n  train:\n    image: lab/cuda\n    init: true\n    networks: [own]\n    ports: ['80:80']\n    volumes: ['../meet.py:/meet.py']\n")
	alice.OK("run", "--nodes", "2", "--service", "train", "--", "python3", "/meet.py").Says(hosts[0].Name+"[0] ", "| called by 1 at "+hosts[1].Addr)

	alice.OK("keys", "mesh")
	alice.OK("run", "--nodes", "2", "-d", "--name", "pair", "--image", "lab/cuda", "--volume", "/tmp:/tmp", "--", "python3 meet.py; "+failOnSignal).Omits("keys mesh")
	hosts[1].Run(t, "root", "touch /tmp/fail")
	user.Eventually(t, "the hosts have stopped rank 0", func() bool { return states(alice, "pair") == "0 stopped, 1 failed" })
	alice.OK("logs", "pair").Says("pair[0] | called by 1")
}
