package job

// A Node is the place of one rank in a job that runs on several hosts. All its
// ranks have one ID and one name.
type Node struct {
	Rank   int      `json:"rank"`
	Hosts  []string `json:"hosts"`  // by rank, as the client that started the job named them
	Master string   `json:"master"` // MASTER_ADDR
	Port   int      `json:"port"`   // MASTER_PORT
}

// Peers are the other ranks that a rank stops if it fails.
type Peers struct {
	Hosts []Peer `json:"hosts"`
	// Halt is the sh that stops the job on one of them.
	Halt string `json:"halt"`
}

// A Peer is another rank's host, as ssh on this rank's host reaches it.
type Peer struct {
	Login string `json:"login"`
	Host  string `json:"host"`
}

// How a rank's host logs in to a Peer: with the login's own keys, and never with a question.
const (
	PeerSSHOptions = "-T -a -x -o BatchMode=yes -o StrictHostKeyChecking=yes -o ControlPath=none " +
		"-o ClearAllForwardings=yes -o ConnectTimeout=5 -o ServerAliveInterval=15"
	// PeerCommand runs the script that comes on stdin.
	PeerCommand = `sh -c 'eval "$(cat)"'`
)
