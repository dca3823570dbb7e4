package job

// A Node is the place of one rank in a job that runs on several hosts. All its
// ranks have one ID and one name.
type Node struct {
	Rank   int      `json:"rank"`
	Hosts  []string `json:"hosts"`  // by rank, as the client that started the job named them
	Master string   `json:"master"` // MASTER_ADDR
	Port   int      `json:"port"`   // MASTER_PORT
}

// A Peer is another rank's host, as ssh on this rank's host reaches it.
type Peer struct {
	Login string `json:"login"`
	Host  string `json:"host"`
	// Halt is the sh that stops the job there.
	Halt string `json:"halt"`
}
