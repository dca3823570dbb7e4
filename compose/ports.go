package compose

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/container"
)

const loopback = "127.0.0.1"

// A port is one that a service asks to have published.
type port struct {
	container.PortPair
	protocol     string
	loopbackOnly bool
}

// declaredPorts reads a rendered service's ports, in the short or long form. It gives each of the container's ports once.
func declaredPorts(service node) []port {
	var ports []port
	seen := map[string]bool{}
	for _, entry := range service.get("ports").oneOrMany() {
		address, outer, inner, protocol := splitPort(entry)
		firstOuter, _ := parsePortRange(outer)
		first, last := parsePortRange(inner)
		for number := first; number != 0 && number <= last; number++ {
			p := port{
				PortPair:     container.PortPair{Wanted: cmp.Or(firstOuter, first) + number - first, Container: number},
				protocol:     cmp.Or(protocol, "tcp"),
				loopbackOnly: net.ParseIP(strings.Trim(address, "[]")).IsLoopback(),
			}
			if !seen[p.inContainer()] {
				seen[p.inContainer()] = true
				ports = append(ports, p)
			}
		}
	}
	return ports
}

// splitPort reads [[ADDRESS:]OUTER:]INNER[/PROTOCOL], or the mapping that stands for it.
func splitPort(entry node) (address, outer, inner, protocol string) {
	if entry.is(yaml.MappingNode) {
		return entry.get("host_ip").text(), entry.get("published").text(), entry.get("target").text(), entry.get("protocol").text()
	}
	text, protocol, _ := strings.Cut(entry.text(), "/")
	text, inner = cutAtLastColon(text)
	address, outer = cutAtLastColon(text)
	return address, outer, inner, protocol
}

func cutAtLastColon(text string) (before, after string) {
	i := strings.LastIndex(text, ":")
	return text[:max(i, 0)], text[i+1:]
}

// parsePortRange reads 80 or 80-89. What is neither gives zeros.
func parsePortRange(text string) (first, last int) {
	from, to, _ := strings.Cut(text, "-")
	low, errLow := strconv.ParseUint(from, 10, 16)
	high, errHigh := strconv.ParseUint(cmp.Or(to, from), 10, 16)
	if errLow != nil || errHigh != nil {
		return 0, 0
	}
	return int(low), int(high)
}

func (p port) inContainer() string { return strconv.Itoa(p.Container) + "/" + p.protocol }

// publish gives the service the notebook's port and its own. Many jobs of it may share a host, so Docker
// chooses a free port for each of its own. It returns those that a tunnel can open, the main one first.
func publish(service node, own []port, bind, notebookPort string) []container.PortPair {
	bind = cmp.Or(bind, loopback)
	if notebookPort != "" {
		service.add("ports", literal(net.JoinHostPort(bind, notebookPort)+":"+strconv.Itoa(container.NotebookPort)))
	}
	var pairs []container.PortPair
	for _, p := range own {
		if notebookPort != "" && p.Container == container.NotebookPort && p.protocol == "tcp" {
			pairs = slices.Insert(pairs, 0, p.PortPair)
			continue
		}
		address := bind
		if p.loopbackOnly {
			address = loopback
		}
		service.add("ports", literal(net.JoinHostPort(address, "")+":"+p.inContainer()))
		if p.protocol == "tcp" {
			pairs = append(pairs, p.PortPair)
		}
	}
	return pairs
}

func tcpPairs(ports []port) (pairs []container.PortPair) {
	for _, p := range ports {
		if p.protocol == "tcp" {
			pairs = append(pairs, p.PortPair)
		}
	}
	return pairs
}
