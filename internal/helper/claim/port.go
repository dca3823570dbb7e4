//go:build linux

package claim

import (
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/fleet/fleet/internal/hostdir"
)

// $FLEET_PORT lies below the ports of ranks' masters, and below those that the kernel hands out.
const firstJobPort, jobPorts = 20000, 8000

// Ports are free ports that no claim names. Each is bound, though not listened on, until Close. That keeps
// other launches off it until its claim is published, also those that take no launch lock.
type Ports struct {
	free    []int
	sockets []int
}

// ReservePorts finds up to count ports. They are random, so that an open browser tab seldom meets the next job.
func ReservePorts(dirs hostdir.Dirs, count int) *Ports {
	candidates := rand.Perm(jobPorts)
	for i := range candidates {
		candidates[i] += firstJobPort
	}
	return reservePorts(dirs, count, candidates)
}

func reservePorts(dirs hostdir.Dirs, count int, candidates []int) *Ports {
	p := new(Ports)
	for len(p.free) < count && len(candidates) > 0 {
		for len(p.free) < count && len(candidates) > 0 {
			p.bind(candidates[0])
			candidates = candidates[1:]
		}
		// Only now: whoever had one of them bound before has published its claim.
		for _, other := range ReadAll(dirs) {
			p.free = slices.DeleteFunc(p.free, func(port int) bool { return port == other.JobPort || port == other.Port })
		}
	}
	return p
}

// bind adds port, unless any address of the host has it in use.
func (p *Ports) bind(port int) {
	const kind = syscall.SOCK_STREAM | syscall.SOCK_CLOEXEC
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Port: port}
	socket, err := syscall.Socket(syscall.AF_INET6, kind, 0)
	if err == nil {
		_ = syscall.SetsockoptInt(socket, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0) // mostly the default
	} else {
		address = &syscall.SockaddrInet4{Port: port}
		socket, err = syscall.Socket(syscall.AF_INET, kind, 0)
	}
	if err != nil {
		return
	}
	if syscall.Bind(socket, address) != nil {
		_ = syscall.Close(socket)
		return
	}
	p.free = append(p.free, port)
	p.sockets = append(p.sockets, socket)
}

// Take returns the next port, or 0 if none is left.
func (p *Ports) Take() int {
	if len(p.free) == 0 {
		return 0
	}
	port := p.free[0]
	p.free = p.free[1:]
	return port
}

// Close leaves the ports to their jobs.
func (p *Ports) Close() {
	for _, socket := range p.sockets {
		_ = syscall.Close(socket)
	}
	p.sockets = nil
}
