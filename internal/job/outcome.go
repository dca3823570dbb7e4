package job

import "time"

// A Start tells how the start of a job went. With neither Handle nor Failure, that is not known.
type Start struct {
	Handle string `json:"handle,omitempty"` // the runtime's own name for the job
	Name   string `json:"name,omitempty"`   // that it got, which has a suffix if its own was taken
	Port   int    `json:"port,omitempty"`   // of the host, that leads to its main port

	// Scheduled is set if the job went to a scheduler, where it is pending.
	Scheduled *Scheduled `json:"scheduled,omitempty"`

	// Waiting is set if the job waits on the host, and says what for.
	Waiting string `json:"waiting,omitempty"`
	// Failure is why nothing runs, and Hint the next step if the host knows it.
	Failure string `json:"failure,omitempty"`
	Hint    string `json:"hint,omitempty"`
	// IsHostFault says that another host may start the job.
	IsHostFault bool `json:"is_host_fault,omitempty"`

	// Swap is all that is told of a job with a Replace.
	Swap *Swap `json:"swap,omitempty"`

	// Exit is set if the job ended within its Spec's Watch. LastLines is then the end of its output.
	Exit      *Exit  `json:"exit,omitempty"`
	LastLines string `json:"last_lines,omitempty"`
}

// An Exit tells how a job ended.
type Exit struct {
	Code int       `json:"code"`
	Time time.Time `json:"time"`
	// Lost is set if nobody saw the job end, as in a reboot. Code then means nothing.
	Lost     bool `json:"lost,omitempty"`
	Stopped  bool `json:"stopped,omitempty"`
	TimedOut bool `json:"timed_out,omitempty"`
	// OutOfMemory is set if the kernel killed the job to get memory back.
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Yielded says that a low job was asked to make room, and Outgrown that a sharing job took more than its share.
	Yielded  bool `json:"yielded,omitempty"`
	Outgrown bool `json:"outgrown,omitempty"`
	// Strayed says that it was stopped for computing on a card that it was not given.
	Strayed bool `json:"strayed,omitempty"`
	// Idle says that its idle time-out is what has Stopped it.
	Idle bool `json:"idle,omitempty"`
}

// KilledCode is the exit code of a job that got SIGKILL.
const KilledCode = 137

// State returns the state of a job that ended so.
func (e Exit) State() State {
	switch {
	case e.Stopped, e.Yielded:
		return Stopped
	case e.Code == 0 && !e.Lost && !e.TookTooMuch():
		return Done
	}
	return Failed
}

// Ended returns j as it is after that exit.
func (e Exit) Ended(j Job) Job {
	j.State, j.Ended, j.Note = e.State(), e.Time, e.Reason()
	switch {
	case e.Lost && !e.Stopped:
		j.Note = "lost, with no exit code"
	case e.TimedOut && !e.Stopped:
		j.Note = "it ran past its time-out"
	}
	if !e.Lost {
		j.ExitCode = &e.Code
	}
	return j
}

// RunsAgain reports whether the job has ended only to make room, and is to wait for cards again.
func (e Exit) RunsAgain() bool { return e.Yielded && !e.Stopped && !e.TimedOut && !e.TookTooMuch() }

// TookTooMuch reports whether its supervisor stopped the job for what it took from others. It has then failed, whatever its code.
func (e Exit) TookTooMuch() bool { return e.Outgrown || e.Strayed }

// strayReason is why a job that has strayed is stopped, with the cure.
const strayReason = "it computed on a GPU that it was not given; leave CUDA_VISIBLE_DEVICES as fleet sets it (deepspeed: no --num_gpus)"

// Reason says what the exit code leaves unsaid, or "".
func (e Exit) Reason() string {
	switch {
	case e.Strayed:
		return "stopped, since " + strayReason
	case e.Idle:
		return "stopped, since its GPUs were idle for too long"
	case e.Outgrown:
		return "stopped, since it outgrew its share of a GPU that others needed"
	case e.Yielded && !e.Stopped:
		return "stopped to yield its GPUs"
	case e.Lost:
		return ""
	case e.OutOfMemory:
		return "killed for lack of memory"
	case e.Stopped && e.Code == KilledCode:
		return "killed, since it did not end when asked to"
	}
	return ""
}
