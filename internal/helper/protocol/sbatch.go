package protocol

import "github.com/fleet/fleet/internal/job"

// CommandSbatch keeps a Submission on a cluster's login node, and hands it to Slurm. It replies with a Submitted.
const CommandSbatch = "sbatch"

// A Submission is one call of sbatch; docs/formats.md describes its folder.
type Submission struct {
	Group     string `json:"group"` // the folder of its batch's submissions, below projects/
	Number    int    `json:"number"`
	Abandoned []int  `json:"abandoned,omitempty"` // the numbers of earlier ones that must not start

	// These are the texts of its files.
	Record  job.Text `json:"record"`
	Names   job.Text `json:"names"`
	Exports job.Text `json:"exports"`
	Script  job.Text `json:"script"`
	Library job.Text `json:"library"`

	// Jobs has the record of each.
	Jobs []job.Record `json:"jobs,omitempty"`

	Log   string     `json:"log"`             // sbatch's pattern for a task's log
	Unset []string   `json:"unset,omitempty"` // the variables that would override the script's flags
	Stage *job.Stage `json:"stage,omitempty"`
}

// A Verdict is what came of a Submission.
type Verdict string

// The verdicts.
const (
	Accepted    Verdict = "accepted"
	NumberTaken Verdict = "taken"
	Refused     Verdict = "refused"
	Unsure      Verdict = "unsure" // Slurm may have the job
)

// Submitted is the reply to a Submission. With a Failure, sbatch was not called.
type Submitted struct {
	Verdict Verdict  `json:"verdict,omitempty"`
	ID      string   `json:"id,omitempty"`     // Slurm's
	Output  string   `json:"output,omitempty"` // the end of what sbatch printed
	Failure *Failure `json:"failure,omitempty"`
}
