//go:build linux

package engines_test

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

//go:embed testdata/witness.py
var witnessScript string

// A site is a host of a lab that has many kinds. carol computes on one of its cards, and the others are free.
type site struct {
	*lab.Host
	spec lab.HostSpec
	busy int
	free []int
}

// slicedCards has a whole GPU, and three slices of another.
func slicedCards(kind lab.DockerKind) site {
	profiles := map[int][]string{0: {"3g.40gb", "2g.20gb", "1g.10gb"}}
	spec := lab.HostSpec{Minors: []int{1, 0}, Slices: profiles, DockerKind: kind, Compose: lab.ComposePlugin, Buildx: true}
	return site{spec: spec, busy: 3, free: []int{1, 2, 4}}
}

func amdCards(kind lab.DockerKind) site {
	spec := lab.HostSpec{AMD: 3, IntegratedGraphics: true, DockerKind: kind, Compose: lab.ComposePlugin}
	return site{spec: spec, busy: 1, free: []int{0, 2}}
}

func podmanCards() site {
	return site{spec: lab.HostSpec{Minors: []int{1, 2, 0}, Podman: true}, busy: 2, free: []int{0, 1}}
}

func (s site) isSlice(card int) bool { return strings.HasPrefix(s.UUID(card), "MIG-") }

// given returns what the witness must note of a job on a card: a container's node, or a bare job's variable.
func (s site) given(card int, place string) string {
	switch {
	case place == "bare" && (s.spec.AMD > 0 || s.spec.Slices != nil):
		return s.UUID(card)
	case place == "bare":
		return fmt.Sprint(card)
	case s.spec.AMD > 0:
		return s.RenderNode(card)
	case s.isSlice(card):
		return fmt.Sprint("/dev/nvidia", s.Minor(0))
	}
	return fmt.Sprint("/dev/nvidia", s.Minor(card))
}

// starts returns the name and the card of each job that has started. Each must have had a free card, alone, and no other.
func (s site) starts(t *testing.T) (names []string, cards []int) {
	t.Helper()
	for line := range strings.Lines(s.Run(t, "root", "cat /witness/starts")) {
		var name, uuid, state, place, given string
		_, err := fmt.Sscan(line, &name, &uuid, &state, &place, &given)
		found := slices.IndexFunc(s.free, func(card int) bool { return s.UUID(card) == uuid })
		if err != nil || found < 0 || state != "alone" || given != s.given(s.free[found], place) {
			t.Fatalf("a job on %s had a wrong card: %s", s.Name, line)
		}
		names = append(names, name)
		cards = append(cards, s.free[found])
	}
	slices.Sort(cards)
	return names, cards
}

// awaitFull waits until each free card has a job.
func (s site) awaitFull(t *testing.T) {
	t.Helper()
	var cards []int
	user.Eventually(t, "the cards of "+s.Name+" have jobs", func() bool {
		_, cards = s.starts(t)
		return len(cards) >= len(s.free)
	})
	equal(t, "the cards with jobs on "+s.Name, cards, fmt.Sprint(s.free))
}

// checkSliceRequests asks Docker, since the lab's slices of one GPU have the same node.
func (s site) checkSliceRequests(t *testing.T) {
	t.Helper()
	const format = `{{range .HostConfig.DeviceRequests}}{{join .DeviceIDs ","}}{{end}}`
	for _, card := range slices.DeleteFunc(slices.Clone(s.free), func(card int) bool { return !s.isSlice(card) }) {
		request := s.Run(t, "root", fmt.Sprintf("docker inspect -f '%s' $(docker ps -q -f 'name=_%d$')", format, card))
		equal(t, "the request for a slice", request, s.UUID(card))
	}
}

// startSites boots one lab. Its hosts with Docker are the group machines, and with the others they are the group everything.
func startSites(t *testing.T, sites []site) (alice, bob *user.User) {
	var specs []lab.HostSpec
	for _, s := range sites {
		specs = append(specs, s.spec)
	}
	var machines, everything []string
	for i, host := range lab.Start(t, specs...) {
		sites[i].Host = host
		host.StartProcess(t, "carol", sites[i].busy, "python", 5000)
		files := "starts " + host.UUID(sites[i].busy)
		for _, card := range sites[i].free {
			files += " " + host.UUID(card)
		}
		host.Run(t, "root", "umask 0; mkdir /witness; cd /witness; touch "+files)
		everything = append(everything, host.Name)
		if !sites[i].spec.Podman {
			machines = append(machines, host.Name)
		}
	}
	const (
		settings = "[groups]\nmachines = [%q]\neverything = [%q]\n[limits]\ncpu = 100\nmemory = 100\n"
		compose  = "services:\n  train: {build: ., init: true, volumes: [/witness:/witness], command: python3 /witness.py train}\n"
	)
	alice, bob = user.New(t, "alice"), user.New(t, "bob")
	for _, u := range []*user.User{alice, bob} {
		u.Write("fleet.toml", fmt.Sprintf(settings, strings.Join(machines, ","), strings.Join(everything, ",")))
		u.Write("docker/compose.yaml", compose)
		u.Write("docker/Dockerfile", "FROM lab/cuda\nCOPY witness.py /\n")
		u.Write("docker/witness.py", witnessScript)
	}
	return alice, bob
}

// raceDeploys has alice fill the hosts with Docker while bob asks each for a card.
func raceDeploys(t *testing.T, alice, bob *user.User, sites []site) {
	rival := bob.Start("on", "machines", "deploy", "train", "-n", "1")
	alice.OK("on", "machines", "deploy", "train")
	if result := rival.Wait(); result.Code != 0 {
		result.Exits(4)
	}
	for _, s := range sites {
		if !s.spec.Podman {
			s.awaitFull(t)
			s.checkSliceRequests(t)
			s.Run(t, "root", `docker ps -q | xargs docker rm -f; : >/witness/starts
until [ -z "$(ls /var/tmp/fleet/claims)" ]; do sleep 0.05; done`)
		}
	}
}

// raceSweeps has alice's tasks, in containers, fill every host. Then the rest of hers and bob's bare ones race for each card that ends.
func raceSweeps(t *testing.T, alice, bob *user.User, sites []site, tasks int) {
	var values, want []string
	for n := range tasks {
		values = append(values, fmt.Sprint(n))
		want = append(want, fmt.Sprint("alice", n), fmt.Sprint("bob", n))
	}
	const sweep = "command = 'python3 docker/witness.py %s{n} && echo {n} >$FLEET_OUT/n'\n[matrix]\nn = [%s]\n"
	const image = "image = 'lab/cuda'\nnetwork = 'none'\nvolumes = ['/witness:/witness']\n"
	alice.Write("sweep.toml", image+fmt.Sprintf(sweep, "alice", strings.Join(values, ",")))
	bob.Write("sweep.toml", fmt.Sprintf(sweep, "bob", strings.Join(values, ",")))

	first := alice.Start("on", "everything", "batch", "sweep.toml")
	for _, s := range sites {
		s.awaitFull(t)
	}
	bob.OK("on", "everything", "batch", "sweep.toml", "--detach")
	for _, s := range sites {
		s.Run(t, "root", "touch /witness/go")
	}
	done := fmt.Sprint(tasks, " done")
	bob.OK("on", "everything", "batch", "sweep.toml").Says(done)
	first.Wait().Exits(0).Says(done)

	var started []string
	for _, s := range sites {
		names, _ := s.starts(t)
		t.Logf("%s ran %v", s.Name, names)
		started = append(started, names...)
	}
	equal(t, "the tasks that started", slices.Sorted(slices.Values(started)), fmt.Sprint(slices.Sorted(slices.Values(want))))
	for _, n := range values {
		equal(t, "the results of a task", alice.Read("results/sweep/n="+n+"/n")+bob.Read("results/sweep/n="+n+"/n"), n+"\n"+n+"\n")
	}
}

func TestOneLabOfSlicesAMDAndPodman(t *testing.T) {
	t.Parallel()
	sites := []site{slicedCards(lab.SystemDocker), amdCards(lab.SystemDocker), podmanCards()}
	alice, bob := startSites(t, sites)
	raceDeploys(t, alice, bob, sites)
	raceSweeps(t, alice, bob, sites, 10)
}
