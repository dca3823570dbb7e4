//go:build linux

package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/peer"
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
	for _, other := range peers.Hosts {
		halting.Go(func() {
			for try := 0; halt(ctx, other, peers.Halt) != nil && try < len(pauses); try++ {
				time.Sleep(pauses[try])
			}
		})
	}
	halting.Wait()
}

func halt(ctx context.Context, other job.Peer, script string) error {
	_, err := peer.Run(ctx, &other, script, peerTimeout)
	return err
}
