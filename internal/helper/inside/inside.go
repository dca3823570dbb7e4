//go:build linux

// Package inside is the helper as it runs within a job, where it has the job's files, network and user.
package inside

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/sftpserver"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/relay"
)

const dialTimeout = 30 * time.Second

// Relay serves protocol.CommandRelay.
func Relay(hostdir.Dirs, []string) error {
	signal.Reset(syscall.SIGHUP) // which tells it that the job has ended
	within := relay.Job{Port: job.Number(os.Getenv(job.PortVariable)), Network: relay.Network()}
	return relay.Serve(os.Stdin, os.Stdout, within, dial)
}

func dial(target relay.Target) (io.ReadWriteCloser, error) {
	switch {
	case target.Kind == relay.SFTP:
		return startSFTP(), nil
	case target.Kind == relay.TCP && strings.HasPrefix(target.Address, ":"):
		return dialAnyAddress(target.Address[1:])
	case target.Kind == relay.TCP, target.Kind == relay.Unix:
		return net.DialTimeout(string(target.Kind), target.Address, dialTimeout)
	}
	return nil, fmt.Errorf("the relay knows no %q", target.Kind)
}

// dialAnyAddress finds a server whichever of the job's addresses it listens on.
func dialAnyAddress(port string) (conn net.Conn, err error) {
	addresses := []string{"127.0.0.1", "::1"}
	own, _ := net.InterfaceAddrs() // loopback is most likely
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, network.IP.String())
		}
	}
	for _, address := range addresses {
		conn, failure := net.DialTimeout("tcp", net.JoinHostPort(address, port), dialTimeout)
		if failure == nil {
			return conn, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

// An sftpSession is the client's end of a server in this process.
type sftpSession struct {
	*io.PipeReader
	*io.PipeWriter
}

func startSFTP() sftpSession {
	requests, toServer := io.Pipe()
	fromServer, replies := io.Pipe()
	go func() {
		_ = sftpserver.Serve(requests, replies) // the client sees that the session has ended
		requests.Close()
		replies.Close()
	}()
	return sftpSession{fromServer, toServer}
}

func (s sftpSession) CloseWrite() error { return s.PipeWriter.Close() }

func (s sftpSession) Close() error {
	s.PipeWriter.Close()
	return s.PipeReader.Close()
}
