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
)

// Run returns what script prints on the peer.
func Run(ctx context.Context, peer job.Peer, script string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	args := append(strings.Fields(job.PeerSSHOptions), "-l", peer.Login, "--", peer.Host, job.PeerCommand)
	cmd := exec.CommandContext(ctx, "ssh", args...)
	cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK=") // a forwarded agent has gone by now
	cmd.Stdin = strings.NewReader(script)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	return string(output), err
}
