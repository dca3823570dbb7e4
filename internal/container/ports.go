package container

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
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

// A Port leads from the host to a port of a job.
type Port struct {
	PortPair
	HostIP   string
	HostPort int
}

// Address is where the host reaches the port.
func (p Port) Address() string { return net.JoinHostPort(p.HostIP, strconv.Itoa(p.HostPort)) }

// PublishedPorts returns the ports of a running job, the main one first.
func (c *Container) PublishedPorts() []Port {
	pairs := c.Labels.portPairs()
	notebook, _ := strconv.Atoi(c.Labels.Port)
	if notebook != 0 && !slices.ContainsFunc(pairs, func(pair PortPair) bool { return pair.Container == NotebookPort }) {
		pairs = append(pairs, PortPair{Container: NotebookPort})
	}
	var ports []Port
	for _, pair := range pairs {
		port := Port{PortPair: pair, HostIP: "127.0.0.1"}
		if bindings := c.Published[strconv.Itoa(pair.Container)+"/tcp"]; len(bindings) > 0 {
			port.HostPort, _ = strconv.Atoi(bindings[0].HostPort)
			if ip := net.ParseIP(bindings[0].HostIP); ip != nil && !ip.IsUnspecified() {
				port.HostIP = ip.String()
			}
		}
		// A notebook on the host's network has no binding.
		if pair.Container == NotebookPort && notebook != 0 {
			port.HostPort, port.Wanted = notebook, notebook
		}
		if port.HostPort != 0 {
			ports = append(ports, port)
		}
	}
	return ports
}
