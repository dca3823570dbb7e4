//go:build linux

// Package peer runs scripts on the other hosts that a login can reach from this one, with no client there.
package peer

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
)

// Run returns what script prints on the peer, or on this host if that is nil.
func Run(ctx context.Context, peer *job.Peer, script string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := shellOn(ctx, peer)
	cmd.Stdin = strings.NewReader(script)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	return string(output), err
}

func shellOn(ctx context.Context, peer *job.Peer) *exec.Cmd {
	if peer == nil {
		return exec.CommandContext(ctx, "/bin/sh")
	}
	args := append(strings.Fields(job.PeerSSHOptions), "-l", peer.Login, "--", peer.Host, job.PeerCommand)
	cmd := exec.CommandContext(ctx, "ssh", args...)
	cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK=") // a forwarded agent has gone by now
	return cmd
}

// Find returns how this host logs in to the one that has place, or nil if it sees the folder itself.
func Find(ctx context.Context, place route.Place) (*job.Peer, error) {
	search := place.Search()
	output, err := Run(ctx, nil, search.Source(), search.Timeout)
	if err != nil {
		return nil, err
	}
	return place.Found(output)
}
