package ranks

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed survey.sh
var surveyScript string

// A machine is what a host says of itself.
type machine struct {
	hostname, boot string
	ssh            netip.Addr     // that the client's connection arrives on
	addresses      []netip.Prefix // that another machine might reach
}

// Many machines have the same address on these, and it leads to none of them from outside.
var innerBridge = regexp.MustCompile(`^(docker|br-[0-9a-f]{12}$|virbr|veth|cni|flannel|lx[cd]br|podman)`)

func surveyMachine(ctx context.Context, conn hostconn.Host) (machine, error) {
	found, err := hosts.AskFacts(ctx, conn.Conn, conn.Script(sh.Script{Name: "a look at the network", Text: surveyScript}))
	return newMachine(found), err
}

func newMachine(found hosts.Facts) machine {
	m := machine{hostname: found.First("name"), boot: found.First("boot")}
	if ssh, err := netip.ParseAddr(found.First("ssh")); err == nil && ssh.IsGlobalUnicast() {
		m.ssh = ssh.Unmap()
	}
	for _, line := range append(found.All("address"), m.ssh.String()) {
		text, device, _ := strings.Cut(line, " ")
		address, err := netip.ParsePrefix(text)
		if alone, notAlone := netip.ParseAddr(text); notAlone == nil {
			address, err = alone.Prefix(alone.BitLen())
		}
		if err == nil && address.Addr().IsGlobalUnicast() && !innerBridge.MatchString(device) && !m.has(address.Addr()) {
			m.addresses = append(m.addresses, address)
		}
	}
	return m
}

// identity is the same for all clients, whatever they call the machine.
func (m machine) identity() string { return m.hostname + " " + m.boot }

func (m machine) has(address netip.Addr) bool {
	return slices.ContainsFunc(m.addresses, func(own netip.Prefix) bool { return own.Addr() == address })
}

// within returns the machine's address in subnet, if it has one.
func (m machine) within(subnet netip.Prefix) (netip.Addr, bool) {
	i := slices.IndexFunc(m.addresses, func(own netip.Prefix) bool { return subnet.Contains(own.Addr()) })
	if i < 0 {
		return netip.Addr{}, false
	}
	return m.addresses[i].Addr(), true
}

// addressesFor returns the ways to m that others should try, best first: a subnet
// that all are on, then the address that ssh came in by, then IPv4.
func (m machine) addressesFor(others []machine) []string {
	const most = 8
	isNearAll := func(own netip.Prefix) bool {
		return !slices.ContainsFunc(others, func(other machine) bool {
			_, isNear := other.within(own)
			return !isNear
		})
	}
	own := lists.Filter(m.addresses, func(own netip.Prefix) bool {
		return !slices.ContainsFunc(others, func(other machine) bool { return other.has(own.Addr()) })
	})
	slices.SortStableFunc(own, func(a, b netip.Prefix) int {
		return cmp.Or(
			lists.TrueFirst(isNearAll(a), isNearAll(b)),
			lists.TrueFirst(a.Addr() == m.ssh, b.Addr() == m.ssh),
			lists.TrueFirst(a.Addr().Is4(), b.Addr().Is4()),
		)
	})
	var ways []string
	for _, address := range own[:min(len(own), most)] {
		ways = append(ways, address.Addr().String())
	}
	if len(ways) == 0 {
		return []string{m.hostname}
	}
	return ways
}

// addressNear returns the machine's own address on the network that leads to master.
func (m machine) addressNear(master string) string {
	ip, _ := netip.ParseAddr(master) // no subnet contains a name
	if m.has(ip) {
		return master
	}
	if i := slices.IndexFunc(m.addresses, func(own netip.Prefix) bool { return own.Contains(ip) }); i >= 0 {
		return m.addresses[i].Addr().String()
	}
	return m.addressesFor(nil)[0]
}

// A masterChoice is what --master-addr says. With neither field set, fleet chooses.
type masterChoice struct {
	address string
	subnet  netip.Prefix
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

func parseMasterChoice(text string) (masterChoice, error) {
	if subnet, err := netip.ParsePrefix(text); err == nil {
		return masterChoice{subnet: subnet}, nil
	}
	if _, err := netip.ParseAddr(text); err == nil || text == "" || hostName.MatchString(text) {
		return masterChoice{address: text}, nil
	}
	return masterChoice{}, hint.Usage(fmt.Errorf("%q is not an address, a name or a subnet", text),
		"give --master-addr the first host's address without a port, or a subnet such as 10.1.0.0/16")
}
