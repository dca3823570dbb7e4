//go:build linux

package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// givenCards returns the cards that the running containers really have, with repeats.
func givenCards(t *testing.T, host *lab.Host) []int {
	t.Helper()
	var cards []int
	for _, name := range running(t, host) {
		cards = append(cards, host.ContainerGPUs(t, name)...)
	}
	slices.Sort(cards)
	return cards
}

func TestThreeDeploysAtOnceNeverShareACard(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec  lab.HostSpec
		races int
	}{"compose1": {oldHost, 1}, "compose2": {newHost, lab.Size(3, 19)}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := borrow(t, c.spec)
			racers := []*user.User{newProject(t, "alice", host), newProject(t, "bob", host), newProject(t, "alice", host)}
			for race := range c.races {
				var started []*user.Process
				for i, racer := range racers {
					// The first race also has them race to create the project's network.
					racer.Write("docker/docker-compose.yml", plainService+strings.Repeat(noNetwork, min(race, 1)))
					// Each wants less than all and together too much, so that they must take turns.
					started = append(started, racer.Start("deploy", "train", "--script", "fit", "-n", fmt.Sprint(2+(race+i)%2), "--connect-timeout", "60"))
				}
				for _, p := range started {
					if result := p.Wait(); result.Code != 0 && result.Code != 4 {
						t.Fatalf("race %d: %s", race, result)
					}
				}
				equal(t, fmt.Sprint("cards after race ", race), givenCards(t, host), "[0 1 2 3]")
				host.Run(t, "root", "docker ps -q | xargs docker rm -f; until [ -z \"$(ls /var/tmp/fleet/claims)\" ]; do sleep 0.05; done")
			}
		})
	}
}

// pauseCompose makes Compose wait on the host, at the subcommand named in /tmp/pause, until that file goes.
func pauseCompose(t *testing.T, host *lab.Host) (at func(string), reached, resume func()) {
	host.Before(t, "docker", `while word=$(cat /tmp/pause 2>/dev/null) && case " $* " in *" $word "*) true ;; *) false ;; esac; do
	touch /tmp/paused
	sleep 0.1
done`)
	t.Cleanup(func() { host.Run(t, "root", "rm -f /usr/local/bin/docker /tmp/pause /tmp/paused") })
	// The file is replaced whole, since an empty one lets every call pass.
	at = func(word string) {
		host.Run(t, "root", "cd /tmp; rm -f paused; echo '"+word+"' >pause.new; mv pause.new pause")
	}
	return at,
		func() {
			user.Eventually(t, "the deploy pauses", func() bool { return host.Command("root", "test -e /tmp/paused").Run() == nil })
		},
		func() { host.Run(t, "root", "rm /tmp/pause") }
}

func TestAKilledClientLeavesNoCardBlockedAndNoSecret(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	at, reached, resume := pauseCompose(t, host)
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	alice.Write(".env", "KEY="+secret)
	alice.Write("docker/docker-compose.yml", plainService+"    env_file: .env\n")

	for _, step := range []string{"ps", "config", "build", "launch", "run", "wait"} {
		user.Eventually(t, "no supervisor is left that could pause", func() bool { return host.Run(t, "root", "pgrep -x fleet-helper || :") == "" })
		if step == "launch" {
			// The probe under the launch lock is the first "docker ps" after the images are checked.
			at("image inspect")
		} else {
			at(step)
		}
		client := alice.Start("deploy", "train", "--script", "fit", "-n", "2")
		reached()
		if step == "launch" {
			at("ps")
			user.Eventually(t, "the lock is held", func() bool { return host.Command("root", "! flock -n /var/tmp/fleet/launch true").Run() == nil })
			equal(t, "the secret is on the host meanwhile", host.FilesHolding(t, secret) != "", "true")
		}
		client.Signal(syscall.SIGKILL).Wait()
		resume()

		want := "[]"
		if step == "run" || step == "wait" {
			want = "[0 1]" // told to start, they start
			user.Eventually(t, "the jobs run", func() bool { return len(ask(alice, "ps").Hosts[0].Jobs) > 1 && len(running(t, host)) == 2 })
		}
		user.Eventually(t, "the secret has gone, after a kill at "+step, func() bool { return host.FilesHolding(t, secret) == "" })
		equal(t, "cards in use after a kill at "+step, givenCards(t, host), want)
		bob.OK("deploy", "train", "--script", "fit", "--gpus", "2")
		equal(t, "cards after a colleague's deploy", givenCards(t, host), "[0 1 2 3]")
		bob.OK("kill", "*", "--all-users", "--yes")
	}
}

func TestTheNextCommandCleansUpAfterAKillOnTheHost(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	at, reached, resume := pauseCompose(t, host)
	alice := newProject(t, "alice", host)
	alice.Write(".env", "KEY="+secret)
	at("run")
	client := alice.Start("deploy", "train", "--script", "fit")
	reached()
	equal(t, "claimed before any container exists", ask(newProject(t, "bob", host), "free").Hosts[0].GPUs[3].Holders, "[{claim alice_train_fit_3 alice}]")
	// As a power cut would: no process of the login gets to clean up.
	host.Run(t, "root", `pids=$(ps -u alice -o pid=); kill -STOP $pids; kill -KILL $pids $(ps -u alice -o pid=); :`)
	client.Wait().Exits(3).Says("unknown")
	resume()
	equal(t, "the secret is left at first", host.FilesHolding(t, secret) != "", "true")
	equal(t, "cards", states(alice), "ffff")
	equal(t, "files with the secret", host.FilesHolding(t, secret), "")
}

func TestAFrozenClientLosesItsClaimsAndStartsNothing(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	at, reached, resume := pauseCompose(t, host)
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	alice.Write(".env", "KEY="+secret)
	host.Run(t, "bob", "umask 0; mkdir -p /var/tmp/fleet/launch")
	at("image inspect")
	frozen := alice.Start("deploy", "train", "--script", "fit")
	reached()
	at("ps")
	user.Eventually(t, "the lock is held", func() bool { return host.Command("root", "! flock -n /var/tmp/fleet/launch true").Run() == nil })
	frozen.Signal(syscall.SIGSTOP)
	resume()

	bob.OK("deploy", "train", "--script", "fit", "--total", "4", "--wait")
	user.Eventually(t, "the secret has gone", func() bool { return host.FilesHolding(t, secret) == "" })
	if result := frozen.Signal(syscall.SIGCONT).Wait(); result.Code == 0 {
		t.Errorf("the thawed client went on: %s", result)
	}
	equal(t, "running", running(t, host), "[bob_train_fit_0 bob_train_fit_1 bob_train_fit_2 bob_train_fit_3]")
}

func TestClaimsFolder(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	alice := newProject(t, "alice", host)
	host.Run(t, "bob", "mkdir -m 777 /tmp/elsewhere; ln -s /tmp/elsewhere /var/tmp/fleet")
	equal(t, "with a link for a folder", states(alice), "????")
	alice.Fleet("deploy", "train", "--script", "fit", "--no-gpu").Exits(1).Says("/var/tmp/fleet is a link")

	host.Run(t, "bob", `rm /var/tmp/fleet; rmdir /tmp/elsewhere; umask 0; mkdir -p /var/tmp/fleet/claims; cd /var/tmp/fleet/claims
		hold() { printf "$2" >$1; setsid flock $1 sleep 3600 </dev/null >/dev/null 2>&1 & until ! flock -sn $1 true; do :; done; }
		printf 'fleet-claim 1\ngpu `+host.UUID(0)+`\n' >dead; mkfifo pipe
		hold later 'fleet-claim 2\nname \033[2J$(touch /tmp/ran)\nnew field\ngpu `+host.UUID(1)+`'`)
	equal(t, "with a dead claim and a later version's", states(alice), "fbff")
	alice.OnTerminal("free").Wait().Exits(0).Says("$(touch").Omits("\x1b[2J")

	// A container that fleet created and never started holds its card for a minute.
	host.Run(t, "bob", "docker create --name stuck -l fleet.version=1 -l fleet.name=stuck -l fleet.job=x -l fleet.script=fit --gpus device=2 lab/base true")
	host.Run(t, "bob", "docker create --name waiting_db -l fleet.version=1 -l fleet.name=waiting_db -l fleet.job=y lab/base true")
	equal(t, "with a created container", states(alice), "fbbf")
	host.Run(t, "root", `printf '#!/bin/sh\nexec /bin/date -d "61 seconds" "$@"\n' >/usr/local/bin/date; chmod 755 /usr/local/bin/date`)
	defer host.Run(t, "root", "rm /usr/local/bin/date")
	alice.OK("deploy", "train", "--script", "fit")
	equal(t, "containers a minute later", host.Run(t, "root", "docker ps -a --format '{{.Names}}' | sort | xargs; ls /var/tmp/fleet/claims/dead /tmp/ran 2>/dev/null || :"),
		"alice_train_fit_0 alice_train_fit_2 alice_train_fit_3 waiting_db")
}

func TestTotalStartsAllOrNoneOnTheLeastLoaded(t *testing.T) {
	t.Parallel()
	loaded, idle := borrow(t, newHost), borrow(t, newHost)
	alice := newProject(t, "alice", loaded, idle)
	finish := loaded.StartProcess(t, "bob", 0, "python", 500)
	loaded.StartProcess(t, "bob", 1, "python", 500)
	deploy := []string{"deploy", "train", "--script", "fit"}
	counts := func() string { return fmt.Sprint(len(running(t, loaded)), len(running(t, idle))) }

	alice.Fleet(append(deploy, "--total", "7")...).Exits(4).Says("room for 6 of the 7")
	alice.Fleet(append(deploy, "--total", "9", "--wait")...).Exits(4).Says("even if idle")
	alice.Fleet(append(deploy, "--gpu-model", "H100", "--wait")...).Exits(4).Says("no GPU of the kind")
	alice.Fleet(append(deploy, "--gpu-memory", "100G")...).Exits(4)
	equal(t, "jobs", counts(), "0 0")
	alice.OK(append(deploy, "--total", "4")...)
	equal(t, "jobs", counts(), "1 3")

	waiting := alice.Start(append(deploy, "--total", "3", "--wait")...).Await("wait:")
	equal(t, "jobs while waiting", counts(), "1 3")
	finish()
	waiting.Wait().Exits(0)
	equal(t, "jobs", counts(), "3 4")

	alice.Write("scripts/fit.py", "# not on any host yet\n"+idleScript)
	waiting = alice.Start(append(deploy, "--wait")...).Await("wait:")
	alice.Write("scripts/fit.py", "half an edit")
	alice.OK("on", idle.Name, "kill", "alice_train_fit_2")
	waiting.Wait().Exits(0).Says("started 1 job")
	alice.Write("scripts/fit.py", idleScript)
	alice.OK("kill", "train")

	configure(alice, "[limits]\nmax_gpus = 3\n", loaded, idle)
	alice.Fleet(append(deploy, "--total", "4")...).Exits(2).Says("max_gpus")
	alice.OK(deploy...).Says("started 3 jobs")
	alice.OK("kill", "train")

	alice.Write("docker/docker-compose.yml", plainService+"    hostname: ${HOSTNAME}\n")
	alice.Write("scripts/fit.py", "import os\nassert os.uname().nodename != '"+loaded.Name+"'\n"+idleScript)
	configure(alice, "", loaded, idle)
	holdStartsUntilTheEnd(t, loaded)
	// Neither host has room for five, so neither is passed over if it is slow.
	if result := alice.Fleet(append(deploy, "--total", "5")...); strings.Contains(result.Stderr, "died at once") {
		result.Exits(1).Says("stopped again")
		equal(t, "jobs after one died", counts(), "0 0")
	} else {
		t.Errorf("no job died: %s", result)
	}
}
