package protocol

import "github.com/fleet/fleet/internal/job"

// CommandSIF gets an image for Apptainer. It takes a SIFRequest.
const CommandSIF = "sif"

// A SIFRequest names an image of a registry, or a file of the host.
type SIFRequest struct {
	Name job.Text `json:"name"`
	// IsLoginNode says that the image is to run on a cluster's nodes. Modules are those that they load.
	IsLoginNode bool     `json:"is_login_node,omitempty"`
	Modules     []string `json:"modules,omitempty"`
}

// A SIFReply is one of any number that answer a SIFRequest. The last has an ID or a Failure.
type SIFReply struct {
	Line job.Text `json:"line,omitempty"` // of Apptainer's output

	ID       string            `json:"id,omitempty"`
	Defaults job.ImageDefaults `json:"defaults,omitzero"`
	Warning  string            `json:"warning,omitempty"`
	Failure  *Failure          `json:"failure,omitempty"`
}
