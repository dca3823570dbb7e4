//go:build linux

package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestAQueuedJobStartsOnceOnTheHostThatFreesFirst(t *testing.T) {
	t.Parallel()
	for _, link := range []string{"mesh", "home"} {
		t.Run(link, func(t *testing.T) {
			t.Parallel()
			spec := lab.HostSpec{GPUs: 1}
			if link == "home" {
				spec.SharedHome = "queue"
			}
			hosts := lab.Start(t, spec, spec)
			alice, bob := newUser(t, "alice", hosts...), newUser(t, "bob", hosts...)
			block := func(name string) {
				for _, host := range hosts {
					bob.OK("on", host.Name, "run", "--queue", "--name", name, "--", gated(name))
				}
			}
			block("first")
			if link == "mesh" {
				start(alice, "alone").Exits(0).Says("fleet keys mesh")
				awaitQueue(t, bob, "alone")
				alice.OK("stop", "alone")
				alice.OK("keys", "mesh")
			}
			start(alice, "job").Exits(0).Says("whichever of")
			alice.OK("run", "--after", "job", "--name", "next", "--", gated("next"))
			awaitQueue(t, bob, "job next job next")
			letGo(t, hosts[1], "first", "job", "next")
			awaitStarts(t, hosts[1], "first job next")
			awaitQueue(t, bob, "")
			awaitState(t, alice, "next", "done")
			awaitState(t, alice, "job", "done")

			// Both hosts come free at once.
			letGo(t, hosts[0], "first")
			block("second")
			awaitState(t, alice, "job", "done")
			for n := range 3 {
				alice.OK("run", "--queue", "--", fmt.Sprintf("echo >/tmp/start-0-raced%d", n))
			}
			bob.OK("stop", "run", "--yes")
			awaitQuiet(t, hosts[0])
			awaitQuiet(t, hosts[1])
			raced := slices.DeleteFunc(slices.Concat(starts(t, hosts[0]), starts(t, hosts[1])), func(name string) bool { return name[0] != 'r' })
			equal(t, "starts", slices.Sorted(slices.Values(raced)), "[raced0 raced1 raced2]")
			for _, host := range hosts {
				equal(t, "tokens left", host.Run(t, "alice", "find .fleet -path '*/tokens/*'"), "")
			}
		})
	}
}

func TestAHostWithAFullDiskHoldsUpNobody(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	full, sound := hosts[0], hosts[1]
	alice, bob := newUser(t, "alice", hosts...), newUser(t, "bob", hosts...)
	block := func(name string) {
		for _, host := range hosts {
			bob.OK("on", host.Name, "run", "--queue", "--name", name, "--", gated(name))
		}
	}
	alice.OK("keys", "mesh")
	block("first")
	start(alice, "job").Exits(0).Says("whichever of")
	alice.OK("on", full.Name, "run", "--after", "job", "--name", "stray", "--", "true").Says("job waits on 2 hosts, and this job on only 1")
	free := full.FillDisk(t, "/var/tmp")
	full.Run(t, "root", "cp -al /var/tmp/fleet /var/tmp/pinned") // or the end of first would free some room
	letGo(t, full, "first")
	user.Eventually(t, "the job has failed to claim a card", func() bool {
		return slices.ContainsFunc(jobs(alice, "job"), func(j listedJob) bool { return strings.Contains(j.Note, "no space") })
	})
	letGo(t, sound, "first", "job")
	awaitStarts(t, sound, "first job")
	free()
	equal(t, "the job after it", awaitState(t, alice, "stray", "stopped").Note, "cancelled, since job is gone from this host")

	// A launch that has given a host up keeps no card there.
	block("second")
	waiting := alice.Start("run", "--wait", "--name", "patient", "--", "true")
	awaitQueue(t, bob, "patient patient")
	full.FillDisk(t, "/home")
	letGo(t, full, "second")
	awaitQueue(t, bob, "patient")
	letGo(t, sound, "second")
	waiting.Wait().Exits(0)
}

func TestAJobAfterOneThatFailsIsCancelled(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	alice := newUser(t, "alice", host)
	alice.Fleet("run", "--after", "nothing", "--", "true").Exits(2).Says("no such job")
	alice.OK("run", "--queue", "--name", "first", "--", gated("first")+"; exit 3")
	alice.OK("run", "--after", "first", "--name", "second", "--gpus", "2", "--", gated("second")).Says("waits for first to succeed")
	alice.OK("on", host.Name+","+host.Addr, "run", "--after", "second", "--name", "third", "--", gated("third"))
	awaitQueue(t, alice, "second third")
	equal(t, "supervisors", host.Run(t, "root", "ps -eo args= | grep -c -e '--helpe[r]'"), "3")
	alice.OK("run", "--", "true") // they keep no card meanwhile
	letGo(t, host, "first")
	equal(t, "the second", awaitState(t, alice, "second", "stopped").Note, "cancelled, since first failed")
	equal(t, "the third", awaitState(t, alice, "third", "stopped").Note, "cancelled, since second was stopped")
	alice.Fleet("run", "--after", "first", "--", "true").Exits(1).Says("has not succeeded")
	awaitQuiet(t, host)
	equal(t, "starts", starts(t, host), "[first]")
	equal(t, "empty folders of results", host.Run(t, "alice", "find .fleet -path '*/outputs/job-*'"), "")
}

func TestAnAdminsRules(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 4})[0]
	alice, bob := newUser(t, "alice", host), newUser(t, "bob", host)
	rule := func(text string) {
		host.Run(t, "root", "printf '"+text+"' >/etc/fleet.new && mv /etc/fleet.new /etc/fleet.toml")
	}
	const caps = `max_gpus_per_user = 2\nmax_time = "2h"\nallow_gpus = [1, 2, 3]\nshared_dir = "/srv/fleet"\n`
	host.Run(t, "root", "mkdir -m 777 -p /srv/fleet")
	rule(caps)
	for _, refused := range [][2]string{{"--gpus=3", "max_gpus_per_user"}, {"--timeout=3h", "max_time"}, {"--gpu-ids=0", "allow_gpus"}} {
		alice.Fleet("run", "--wait", refused[0], "--", "true").Exits(4).Says(refused[1] + " in /etc/fleet.toml")
	}
	start(alice, "pair", "--gpus", "2").Exits(0).Says("GPU 1,2")
	start(alice, "third").Exits(0).Says("queued", "max_gpus_per_user")
	bob.OK("run", "--", "true")
	equal(t, "claims, here and there", host.Run(t, "bob", "grep -l '^name pair' /var/tmp/fleet/claims/* /srv/fleet/claims/* | wc -l"), "2")
	bob.WithReleased().Fleet("run", "--gpu-ids", "1", "--", "true").Exits(4)

	rule(caps + `drain = "new driver"\n`)
	bob.Fleet("run", "--queue", "--no-gpu", "--", "true").Exits(4).Says("drained by /etc/fleet.toml: new driver")
	bob.OK("availability").Says("0 of 4 GPUs free", "new driver")
	letGo(t, host, "pair")
	awaitState(t, alice, "pair", "done")
	user.Eventually(t, "the job that waits tells why", func() bool { return jobs(alice, "third")[0].Note == "drained by /etc/fleet.toml: new driver" })

	rule(`max_time = 2 hours\n`)
	bob.Fleet("run", "--", "true").Exits(4).Says("/etc/fleet.toml cannot be read: line 1")
	equal(t, "starts", starts(t, host), "[pair]")
	rule(`max_time = "2s"\nmax_gpu = 1\nshared_dir = "/srv/fleet"\n`)
	awaitStarts(t, host, "pair third")
	bob.Fleet("run", "--", "sleep 600").Exits(124).Says("does not know: max_gpu")
}
