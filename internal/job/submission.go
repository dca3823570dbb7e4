package job

// A Submission is an array of tasks or a single job that was handed to a scheduler, as far as it has come.
type Submission struct {
	Number  int
	Round   int
	Code    string
	Results string // the folder of the host in which each task has its own
	// Abandoned says that the attempt to submit it is long over, and that the scheduler never had it.
	Abandoned bool
	Tasks     []SubmittedTask // none if it was refused or abandoned
}

// A SubmittedTask is a job of a Submission.
type SubmittedTask struct {
	Job
	Key      string // by which its batch knows it
	Attempts int
	Removed  bool
	InQueue  bool // it waits for its cards, or still has them
	IsPaused bool // it waits for its batch to be resumed
}
