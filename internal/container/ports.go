package container

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/lists"
)

// NotebookPort is where a notebook listens inside its container.
const NotebookPort = 8888

// A PortPair is a port of a container, and the one that its compose file wants it to be reached at.
type PortPair struct{ Wanted, Container int }

// PortsLabel returns the value of Labels.Ports.
func PortsLabel(pairs []PortPair) string {
	words := make([]string, len(pairs))
	for i, pair := range pairs {
		words[i] = fmt.Sprintf("%d:%d", pair.Wanted, pair.Container)
	}
	return strings.Join(words, ",")
}

func (l Labels) portPairs() []PortPair {
	var pairs []PortPair
	for word := range strings.SplitSeq(l.Ports, ",") {
		var pair PortPair
		if _, err := fmt.Sscanf(word, "%d:%d", &pair.Wanted, &pair.Container); err == nil {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// A Port is one that a job declares.
type Port struct {
	PortPair
	// Listening is where the job's server listens. Only a notebook on the host's network has another than Container.
	Listening int
	HostIP    string
	HostPort  int // 0 unless it is published
}

// IsPublished reports whether the port has an Address.
func (p Port) IsPublished() bool { return p.HostPort != 0 }

// Address is where the host reaches the port.
func (p Port) Address() string { return net.JoinHostPort(p.HostIP, strconv.Itoa(p.HostPort)) }

// publishedPorts returns those of DeclaredPorts that the host reaches.
func (c *Container) publishedPorts() []Port { return lists.Filter(c.DeclaredPorts(), Port.IsPublished) }

// DeclaredPorts returns the ports of a running job, the main one first.
func (c *Container) DeclaredPorts() []Port {
	pairs := c.Labels.portPairs()
	notebook, _ := strconv.Atoi(c.Labels.Port)
	if notebook != 0 && !slices.ContainsFunc(pairs, func(pair PortPair) bool { return pair.Container == NotebookPort }) {
		pairs = append(pairs, PortPair{Container: NotebookPort})
	}
	var ports []Port
	for _, pair := range pairs {
		bindings := c.Published[strconv.Itoa(pair.Container)+"/tcp"]
		port := portOf(pair, bindings)
		if pair.Container == NotebookPort && notebook != 0 {
			port.HostPort, port.Wanted = notebook, notebook
			if len(bindings) == 0 { // it is on the host's network
				port.Listening = notebook
			}
		}
		ports = append(ports, port)
	}
	return ports
}

// ExposedPorts returns the TCP ports that Docker knows of a running container, from its image's EXPOSE or from -p, in rising order.
func (c *Container) ExposedPorts() (ports []Port) {
	for name, bindings := range c.Published {
		number, err := strconv.Atoi(strings.TrimSuffix(name, "/tcp"))
		if err == nil {
			ports = append(ports, portOf(PortPair{Wanted: number, Container: number}, bindings))
		}
	}
	slices.SortFunc(ports, func(a, b Port) int { return a.Container - b.Container })
	return ports
}

func portOf(pair PortPair, bindings []binding) Port {
	port := Port{PortPair: pair, Listening: pair.Container, HostIP: "127.0.0.1"}
	if len(bindings) > 0 {
		port.HostPort, _ = strconv.Atoi(bindings[0].HostPort)
		if ip := net.ParseIP(bindings[0].HostIP); ip != nil && !ip.IsUnspecified() {
			port.HostIP = ip.String()
		}
	}
	return port
}
