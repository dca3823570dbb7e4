//go:build linux

package supervisor

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/job"
)

const peerTimeout = 10 * time.Minute

// HaltPeers stops a job's other ranks, after this one has failed.
func HaltPeers(ctx context.Context, peers job.Peers) {
	haltPeers(ctx, peers, []time.Duration{5 * time.Second, 30 * time.Second, 2 * time.Minute})
}

// haltPeers tries a peer again after each of pauses.
func haltPeers(ctx context.Context, peers job.Peers, pauses []time.Duration) {
	var halting sync.WaitGroup
	for _, peer := range peers.Hosts {
		halting.Go(func() {
			for try := 0; halt(ctx, peer, peers.Halt) != nil && try < len(pauses); try++ {
				time.Sleep(pauses[try])
			}
		})
	}
	halting.Wait()
}

func halt(ctx context.Context, peer job.Peer, script string) error {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	args := append(strings.Fields(job.PeerSSHOptions), "-l", peer.Login, "--", peer.Host, job.PeerCommand)
	cmd := exec.CommandContext(ctx, "ssh", args...)
	cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK=") // a forwarded agent has gone by now
	cmd.Stdin = strings.NewReader(script)
	return cmd.Run()
}
