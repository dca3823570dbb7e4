//go:build linux

package usage_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestOnlyAJobWhoseCardsAreAllSeenIdleIsStopped(t *testing.T) {
	t.Parallel()
	const warning, why = "it will be stopped in", "stopped, since its GPUs were idle for too long"
	host := lab.Start(t, lab.HostSpec{GPUs: 8, Docker: true})[0]
	host.SetCard(t, 1, func(card *lab.Card) { card.Utilization = 90 })
	host.SetCard(t, 2, func(card *lab.Card) { card.UtilizationNA = true })
	alice, bob := newUser(t, "alice", "vision", host), newUser(t, "bob", "speech", host)
	alice.Write("fleet.toml", alice.Read("fleet.toml")+"[notify]\ncommand = 'cat >>/tmp/news'\n")
	began := time.Now().Truncate(time.Second)
	start := func(u *user.User, name string, flags ...string) {
		u.OK(append(append([]string{"run", "--detach", "--name", name}, flags...), "--", "trap 'exit 0' TERM; sleep 600 & wait")...)
	}
	start(bob, "bobs", "--gpu-ids", "3")
	start(alice, "half", "--gpu-ids", "0,1", "--gpus", "2", "--idle-timeout", "1s")
	start(alice, "unread", "--gpu-ids", "2", "--idle-timeout", "1s")
	start(alice, "bare", "--gpu-ids", "4", "--idle-timeout", "2s", "--retries", "2")
	start(alice, "boxed", "--gpu-ids", "5", "--idle-timeout", "2s", "--image", "lab/base")
	alice.OK("hold", "--name", "kept", "--gpu-ids", "6", "--for", "1h", "--idle-timeout", "2s")
	host.StartProcess(t, "bob", 7, "python", 9000)

	watcher := alice.Start("top", "--json", "--interval", "1s")
	for _, name := range []string{"bare", "boxed", "kept"} {
		user.Eventually(t, name+" is stopped", func() bool { return states(alice, name) == name+" stopped" })
		alice.OK("logs", name).Says(warning)
		alice.OK("show", name).Says(why)
	}
	alice.Fleet("wait", "bare", "boxed").Exits(1)
	user.Eventually(t, "the warnings and the ends are told", func() bool {
		news := host.Run(t, "root", "cat /tmp/news")
		return strings.Count(news, `"state":"running"`) == 2 && strings.Count(news, `"state":"stopped"`) == 2
	})
	equal(t, "the others", states(alice, "half")+", "+states(alice, "unread")+", "+states(bob, "bobs"),
		"half running, unread running, bobs running")

	var cards []card
	user.Eventually(t, "bob's supervisor has seen his card idle", func() bool {
		cards = ask(alice, "availability").Hosts[0].GPUs
		return cards[3].IdleSince != nil
	})
	for index, isIdle := range map[int]bool{0: true, 1: false, 2: false, 3: true, 7: false} {
		since := cards[index].Holders[0].Since
		if since.Before(began.Add(-2*time.Second)) || since.After(time.Now()) || (cards[index].IdleSince != nil) != isIdle {
			t.Errorf("card %d is held since %v, and idle since %v; the test began at %v", index, since, cards[index].IdleSince, began)
		}
	}
	alice.OK("availability").Says("HELD", "idle ")
	user.Eventually(t, "top sees for itself that an outsider's card is idle", func() bool {
		lines := strings.Split(watcher.Output(), "\n")
		var latest document
		return len(lines) > 1 && json.Unmarshal([]byte(lines[len(lines)-2]), &latest) == nil && latest.Hosts[0].GPUs[7].IdleSince != nil
	})

	alice.OK("show", "half").Says("GPU 0 use", "____", "mean 0%", "GPU 1 use", "████", "mean 90%")
	alice.OK("show", "unread").Says("the driver does not tell it")
	alice.Fleet("run", "--no-gpu", "--idle-timeout", "1m", "--", "true").Exits(2)
	alice.Fleet("run", "--nodes", "1", "--idle-timeout", "1m", "--", "true").Exits(2).Says("leave --idle-timeout out")
}

func TestAShellIsWarnedOnItsTerminal(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newUser(t, "alice", "vision", host)
	alice.OnTerminal("shell", "--idle-timeout", "1s").Await("it will be stopped in").Wait().Says("idle for too long")
}
