package batch

import (
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/spool"
)

// All that is here needs the batch's lock.

// peersEachWay bounds the logins that a worker makes. Hosts form a ring, in which each knows so many to either side.
const peersEachWay = 4

// notePeer records how other hosts reach the spool, and with which of them it may exchange tasks.
// A Spec holds its owner, the values of .env and a folder of each_remote, so those must be the same. A service's document never is.
func (s *batchHost) notePeer() {
	session := s.session
	if s.batch.file.Service != "" || session.ID == "" {
		return
	}
	s.asPeer = spool.Peer{Location: s.location(), Inbox: s.place(spool.InboxDir(session.Dir, session.ID))}
	s.peerGroup = digest(session.Name.Login, session.Name.Owner, digest(s.env...), digest(slices.Sorted(maps.Keys(s.folders))...))
}

// peers returns each host's, by the id of its spool.
func (b *batch) peers() map[string][]spool.Peer {
	groups := map[string][]spool.Peer{}
	for _, s := range b.batchHosts {
		if s.peerGroup != "" {
			groups[s.peerGroup] = append(groups[s.peerGroup], s.asPeer)
		}
	}
	peers := map[string][]spool.Peer{}
	for _, ring := range groups {
		for i, own := range ring {
			peers[own.Spool] = neighbours(ring, i)
		}
	}
	return peers
}

func neighbours(ring []spool.Peer, own int) (near []spool.Peer) {
	for i, other := range ring {
		apart := max(i-own, own-i)
		if apart > 0 && min(apart, len(ring)-apart) <= peersEachWay {
			near = append(near, other)
		}
	}
	return near
}
