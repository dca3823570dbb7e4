package fleet

import (
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed ranks_peer.sh
	peerLibrary string
	//go:embed ranks_reach.sh
	reachScript string
	//go:embed ranks_tie.sh
	tieScript string
)

// rankGrace is how long the other ranks have to end when one has failed.
const rankGrace = 10 * time.Second

// haltScript stops the rank that a job has on conn's host, or on any of its kind.
func haltScript(conn hostconn.Host, j Job) sh.Script {
	if j.Kind == job.KindContainer {
		return conn.Script(docker.Halt(j.ID, rankGrace))
	}
	return conn.Script(bare.Halt(j.ID, rankGrace))
}

// masterAddresses returns what MASTER_ADDR may be, best first.
func (g *gang) masterAddresses() ([]string, error) {
	first := g.ranks[0]
	if address, found := first.machine.within(g.master.subnet); found {
		return []string{address.String()}, nil
	}
	var others []machine
	for _, other := range g.ranks[1:] {
		if ip, _ := netip.ParseAddr(g.master.address); other.machine.has(ip) && !first.machine.has(ip) {
			return nil, hint.With(fmt.Errorf("it is rank 0, but %s is the address of %s", ip, other.Target.Name), "name %s first among the hosts", other.Target.Name)
		}
		others = append(others, other.machine)
	}
	if g.master.address != "" {
		return []string{g.master.address}, nil
	}
	return first.machine.addressesFor(others), nil
}

// reach learns which of the master's addresses answer to k, and how k logs in to the other ranks.
func (g *gang) reach(ctx context.Context, k *rank, addresses []string) error {
	k.Step("network", "")
	proof := `echo "is $host_name $(cat /proc/sys/kernel/random/boot_id)"`
	if g.workload.needsDocker() {
		proof = "docker ps -q >/dev/null && " + proof
	}
	script := sh.Script{Name: "a look at the other ranks", Text: peerLibrary + reachScript, Timeout: time.Duration(len(g.ranks)) * time.Minute}
	script.Vars = []sh.Var{
		{Name: "addresses", Value: strings.Join(addresses, " ")}, {Name: "port", Value: strconv.Itoa(g.port)},
		{Name: "proof", Value: k.session.Script(sh.Script{Text: proof}).Source()},
	}
	// Each begins with the next one, so that no sshd gets all logins at once.
	for _, peer := range slices.Concat(g.ranks[k.number+1:], g.ranks[:k.number]) {
		if plainWord.MatchString(peer.person.Login) {
			script.Args = append(script.Args, strconv.Itoa(peer.number), peer.person.Login, peer.machine.identity(), strings.Join(peer.sshNames(), " "))
		}
	}
	found, err := hosts.AskFacts(ctx, k.session.Conn, script)
	k.answered = found.All("answers")
	for _, peer := range g.ranks {
		if way := found.First("way " + strconv.Itoa(peer.number)); way != "" {
			k.peers = append(k.peers, peer.person.Login+" "+way+"\n")
		}
	}
	return err
}

// sshNames returns what ssh on another host may know the rank's host as.
func (k *rank) sshNames() (names []string) {
	for _, name := range []string{k.machine.hostname, k.machine.addressesFor(nil)[0], k.Target.Host} {
		if plainWord.MatchString(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// settleMaster returns the first address that answers to all ranks, or else the first of all.
func (g *gang) settleMaster(addresses []string) string {
	unanswered := func(address string) []*rank {
		return filter(g.ranks[1:], func(k *rank) bool { return !slices.Contains(k.answered, address) })
	}
	best := addresses[max(slices.IndexFunc(addresses, func(address string) bool { return len(unanswered(address)) == 0 }), 0)]
	for _, k := range unanswered(best) {
		k.Warn(fmt.Sprintf("it gets no answer from the master at %s, port %d; open the firewall, or name another address with --master-addr", best, g.port))
	}
	for _, k := range filter(g.ranks, func(k *rank) bool { return len(k.peers) < len(g.ranks)-1 }) {
		k.Warn("cannot log in to the other ranks, so a failure there stops them only while 'fleet run' stays attached; 'fleet keys mesh' cures that")
	}
	return best
}

// tied makes a rank's script stop the other ranks, with no client, if it fails.
func (k *rank) tied(script sh.Script) sh.Script {
	if len(k.peers) > 0 {
		script.Text += "\n" + peerLibrary + tieScript
		script.Vars = append(script.Vars, sh.Var{Name: "peers", Value: strings.Join(k.peers, "")}, sh.Var{Name: "halt", Value: haltScript(k.session, k.job).Source()})
	}
	return script
}

var plainWord = regexp.MustCompile(`^\w[\w.:@\\-]*$`)
