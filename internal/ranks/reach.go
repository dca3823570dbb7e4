package ranks

import (
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/backend/direct"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/mesh/route"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed reach.sh
var reachScript string

// rankGrace is how long the other ranks have to end when one has failed.
const rankGrace = 10 * time.Second

// haltScript stops the rank that a job has on conn's host, or on any of its kind.
func haltScript(conn hostconn.Host, j job.Job) sh.Script {
	return conn.Script(direct.HaltScript(j, rankGrace))
}

// masterAddresses returns what MASTER_ADDR may be, best first.
func (g *Group) masterAddresses() ([]string, error) {
	first := g.ranks[0]
	if address, found := first.machine.within(g.master.subnet); found {
		return []string{address.String()}, nil
	}
	var others []machine
	for _, other := range g.ranks[1:] {
		if ip, _ := netip.ParseAddr(g.master.address); other.machine.has(ip) && !first.machine.has(ip) {
			return nil, hint.With(fmt.Errorf("it is rank 0, but %s is the address of %s", ip, other.Target.Name), "name %s first among the hosts",
				other.Target.Name)
		}
		others = append(others, other.machine)
	}
	if g.master.address != "" {
		return []string{g.master.address}, nil
	}
	return first.machine.addressesFor(others), nil
}

// withDocker follows the identity of a host on which a peer's login can stop a container of Docker's.
const withDocker = " with Docker"

// reach learns which of the master's addresses answer to r, and how r logs in to the other ranks.
func (g *Group) reach(ctx context.Context, r *rank, addresses []string) error {
	r.Step("network", "")
	proof := `identity="$host_name $(cat /proc/sys/kernel/random/boot_id)"; echo "is $identity"`
	if g.spec.InContainer() {
		proof += `; docker ps -q >/dev/null && echo "is $identity` + withDocker + `"`
	}
	script := sh.Script{Name: "a look at the other ranks", Text: reachScript, Timeout: time.Duration(len(g.ranks)) * time.Minute}
	script.Vars = []sh.Var{
		{Name: "addresses", Value: strings.Join(addresses, " ")}, {Name: "port", Value: strconv.Itoa(g.node.Port)},
		{Name: "ssh_options", Value: job.PeerSSHOptions}, {Name: "peer_command", Value: job.PeerCommand},
		{Name: "proof", Value: r.conn.Script(sh.Script{Text: proof}).Source()},
	}
	// Each begins with the next one, so that no sshd gets all logins at once.
	for _, peer := range slices.Concat(g.ranks[r.number+1:], g.ranks[:r.number]) {
		names := route.SSHNames(peer.person.Login, peer.machine.hostname, peer.machine.addressesFor(nil)[0], peer.Target.Host)
		if len(names) == 0 {
			continue
		}
		identity := peer.machine.identity()
		if peer.needsDocker {
			identity += withDocker
		}
		script.Args = append(script.Args, strconv.Itoa(peer.number), peer.person.Login, identity, strings.Join(names, " "))
	}
	found, err := hosts.AskFacts(ctx, r.conn.Conn, script)
	r.answered = found.All("answers")
	for _, peer := range g.ranks {
		if way := found.First("way " + strconv.Itoa(peer.number)); way != "" {
			r.peers = append(r.peers, job.Peer{Login: peer.person.Login, Host: way})
		}
	}
	return err
}

// chooseMaster returns the first address that answers to all ranks, or else the first of all.
func (g *Group) chooseMaster(addresses []string) string {
	unanswered := func(address string) []*rank {
		return lists.Filter(g.ranks[1:], func(r *rank) bool { return !slices.Contains(r.answered, address) })
	}
	best := addresses[max(slices.IndexFunc(addresses, func(address string) bool { return len(unanswered(address)) == 0 }), 0)]
	for _, r := range unanswered(best) {
		r.Warn(fmt.Sprintf("it gets no answer from the master at %s, port %d; open the firewall, or name another address with --master-addr",
			best, g.node.Port))
	}
	for _, r := range lists.Filter(g.ranks, func(r *rank) bool { return len(r.peers) < len(g.ranks)-1 }) {
		r.Warn("cannot log in to the other ranks, so a failure there stops them only while 'fleet run' stays attached; " +
			"'fleet keys mesh' cures that")
	}
	return best
}
