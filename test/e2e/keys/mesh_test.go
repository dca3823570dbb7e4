//go:build linux

package keys_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMesh(t *testing.T) {
	shared := lab.HostSpec{SharedHome: t.Name()}
	s := newScene(t, shared, shared, lab.HostSpec{Port: 2222, Shell: "fish"})
	first, second, apart := s.hosts[0], s.hosts[1], s.hosts[2]
	s.configure("Host head\nPort 2222\nHostName " + apart.Name)
	hosts := set(first, second) + ",head"
	const ownConfig = "Host elsewhere\n  User me"
	apart.Run(t, "alice", "printf '"+ownConfig+"' >.ssh/config")
	snapshot := func(host *lab.Host) string { return host.Run(t, "alice", "find .ssh -type f | sort | xargs sha256sum") }
	before := snapshot(apart)

	s.on(hosts, "keys mesh --dry-run").Exits(0).Says("would change 3 hosts")
	equal(t, "files after a dry run", snapshot(apart), before)
	s.on(hosts, "keys mesh").Exits(0).Says("3 hosts can log in")
	for name, from := range map[string]*lab.Host{"head": first, apart.Name: second, second.Name: apart, first.Addr: apart} {
		equal(t, "the login on "+name, from.Run(t, "alice", "ssh -o BatchMode=yes "+name+" id -un"), "alice")
	}
	equal(t, "keys for two homes", strings.Count(authorized(t, first), "fleet-mesh"), 2)
	private := func(host *lab.Host) string { return host.Run(t, "alice", "cat .ssh/fleet-mesh-v1/id") }
	equal(t, "two homes have one key", private(first) == private(apart), false)

	for _, host := range user.Decode[document](s.on(hosts, "keys mesh --json").Exits(0)).Hosts {
		equal(t, "changed and reached", fmt.Sprint(host.Changed, host.Reached), "false 3")
	}

	// A smaller mesh adds to the first, and replaces the key of a host that has lost its own.
	apart.Run(t, "alice", "rm .ssh/fleet-mesh-v1/id")
	s.on(first.Name+",head", "keys mesh").Exits(0)
	equal(t, "keys for two homes", strings.Count(authorized(t, first), "fleet-mesh"), 2)
	apart.Run(t, "alice", "ssh -o BatchMode=yes "+second.Name+" true")

	apart.Run(t, "root", "iptables -w -I INPUT -p tcp -s "+first.Addr+" --dport 2222 -j REJECT --reject-with tcp-reset")
	s.on(hosts, "keys mesh").Exits(1).Says(first.Name + ": it cannot log in to head")

	s.on(first.Name, "keys mesh --remove").Exits(1).Says("shares its home", second.Name)
	second.Run(t, "alice", "ssh -o BatchMode=yes "+second.Name+" true")
	s.on(hosts, "keys mesh --remove").Exits(0).Says("3 hosts out of the mesh")
	equal(t, "files afterwards", snapshot(apart), before)
	equal(t, "keys afterwards", strings.Count(authorized(t, first), "fleet-mesh"), 0)
}

func TestMeshRefusesHostsThatLookAlike(t *testing.T) {
	behindNAT := lab.HostSpec{RC: `SSH_CONNECTION="10.0.2.2 50000 10.0.2.15 22"`}
	s := newScene(t, behindNAT, behindNAT)
	moveHostKey(s, s.hosts[1])
	for _, host := range s.hosts {
		host.Run(t, "root", "ip address add 10.0.2.15/32 dev lo")
	}
	s.on(set(s.hosts...), "keys mesh --dry-run").Exits(1).Says("another host has its address 10.0.2.15")
}
