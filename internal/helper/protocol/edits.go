package protocol

import "github.com/fleet/fleet/internal/job"

// CommandEdits brings a person's edits into the files of a shell. The client sends an EditOrder, and gets an EditReply, again and again.
const CommandEdits = "edits"

// An EditOrder tells what has changed on the client.
type EditOrder struct {
	Job   string    `json:"job"`
	Stage job.Stage `json:"stage"`

	// Offered have no content. They are all files that the client has in the folders of Whole.
	Offered []Edit     `json:"offered,omitempty"`
	Whole   []job.Text `json:"whole,omitempty"`

	Saved   []Edit     `json:"saved,omitempty"`
	Removed []job.Text `json:"removed,omitempty"`
}

// An Edit is one version of a file or link.
type Edit struct {
	Path    job.Text `json:"path"` // below the job's frozen folder
	Digest  string   `json:"digest"`
	Mode    uint32   `json:"mode,omitempty"`
	Content []byte   `json:"content,omitempty"`
	Target  job.Text `json:"target,omitempty"` // of a link
}

// An EditReply answers an EditOrder.
type EditReply struct {
	// Wanted are the indexes of those among Offered that the host was not given yet.
	Wanted []int `json:"wanted,omitempty"`
	// Outcomes has one for each of Saved.
	Outcomes []EditOutcome `json:"outcomes,omitempty"`
	Failure  *Failure      `json:"failure,omitempty"`
}

// An EditOutcome tells how the saving of an Edit went.
type EditOutcome struct {
	// KeptAs is the name that a version which was written on the host has now.
	KeptAs  job.Text `json:"kept_as,omitempty"`
	Failure string   `json:"failure,omitempty"`
}
