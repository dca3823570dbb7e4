package slurmlist

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// A queueLine is what squeue says of a task.
type queueLine struct{ array, index, state, nodes, reason string }

// finalStates say what each of Slurm's last states means. Any other state is that of a live job.
var finalStates = map[string]string{
	"COMPLETED":     "",
	"FAILED":        "",
	"CANCELLED":     "cancelled",
	"TIMEOUT":       "ended by Slurm at its time limit",
	"DEADLINE":      "ended by Slurm at its deadline",
	"NODE_FAIL":     "its node went down",
	"BOOT_FAIL":     "its node did not boot",
	"PREEMPTED":     "preempted by another job",
	"OUT_OF_MEMORY": "ended by Slurm: out of memory",
}

func (q queueLine) isLive() bool {
	_, ended := finalStates[q.state]
	return q.state != "" && !ended
}

func (q queueLine) isWaiting() bool {
	return q.state == "PENDING" || q.state == "CONFIGURING" || q.state == "SPECIAL_EXIT" || strings.HasPrefix(q.state, "RE")
}

// An attempt is a line of a task's mark "run".
type attempt struct {
	started      int64
	nodes, cards string
}

// An endMark is a task's mark "end".
type endMark struct {
	code   int
	ended  int64
	reason string // Slurm's state, if it was Slurm that ended the task
}

// taskFacts are all that is known of one task.
type taskFacts struct {
	queue            queueLine
	seen             string // its last state in the queue, if that was no success
	attempts         []attempt
	end              *endMark
	why              string // Slurm's reason, which is on record sooner than the end
	stopped, cleaned bool
	killed           bool // it was stopped with no time to end
}

// readMark takes in a line of a mark. Its last words may be missing, and then stay empty.
func (f *taskFacts) readMark(mark, line string) {
	switch mark {
	case "run":
		var a attempt
		_, _ = fmt.Sscan(line, &a.started, &a.nodes, &a.cards)
		f.attempts = append(f.attempts, a)
	case "end":
		f.end = new(endMark)
		_, _ = fmt.Sscan(line, &f.end.code, &f.end.ended, &f.end.reason)
	case "why":
		f.why = strings.TrimSpace(line)
	case "stop":
		f.stopped = true
		f.killed = strings.TrimSpace(line) == "0"
	case "cleaned":
		f.cleaned = true
	}
}

// describe fills in how j stands. isSending tells that sbatch may still be at work, and isSilent that squeue failed.
func (f *taskFacts) describe(j *job.Job, isSending, isSilent bool) {
	if len(f.attempts) > 0 && !f.queue.isWaiting() {
		last := f.attempts[len(f.attempts)-1]
		j.Started = time.Unix(last.started, 0)
		j.Scheduled.Nodes = last.nodes
		j.GPUs = job.SplitIndexes(last.cards)
	}
	j.Attempt = len(f.attempts)
	if f.queue.isWaiting() {
		j.Attempt++
	}
	// Slurm may start a job again that it has ended itself, and then its marks are of the last time.
	mayComeBack := f.end != nil && f.end.reason != "" && (f.queue.isLive() || isSilent)
	switch {
	case f.end != nil && !mayComeBack:
		f.describeEnd(j)
	case f.queue.isWaiting():
		j.State = job.Pending
		if f.queue.reason != "None" {
			j.Note = "waiting: " + f.queue.reason
		}
	case isSilent:
		j.State = job.Unknown
	case f.queue.isLive(), f.queue.state == "COMPLETED" && !f.stopped: // a file server may show the marks late
		j.State = job.Running
		j.Scheduled.Nodes = cmp.Or(j.Scheduled.Nodes, f.queue.nodes)
	case isSending && f.queue.state == "" && f.seen == "" && !f.stopped:
		j.State, j.Note = job.Pending, "being submitted"
	default:
		f.describeEnd(j)
	}
}

// finalState returns the state of Slurm's that best explains the task's end, or "".
func (f *taskFacts) finalState() string {
	state := f.seen
	if f.queue.state != "" && !f.queue.isLive() {
		state = f.queue.state
	}
	switch {
	case f.why == "OUT_OF_MEMORY": // a cluster that polls for this shows such a job as cancelled
		return f.why
	case finalStates[state] != "":
		return state
	case f.end != nil:
		return cmp.Or(f.end.reason, state)
	}
	return cmp.Or(f.why, state)
}

func (f *taskFacts) describeEnd(j *job.Job) {
	if f.end != nil {
		j.ExitCode = new(f.end.code)
		j.Ended = time.Unix(f.end.ended, 0)
		if f.end.code == 0 && f.end.reason == "" {
			j.State = job.Done
			return
		}
	}
	state := f.finalState()
	hasRun := len(f.attempts) > 0
	j.State, j.Note = job.Failed, finalStates[state]
	switch {
	case state == "TIMEOUT":
		j.ExitCode = new(job.TimedOutCode)
	case !hasRun && (f.stopped || state == "" || state == "CANCELLED"): // Slurm keeps no trace of an array's waiting task
		j.State, j.Note = job.Stopped, "cancelled before it started"
	case f.stopped && f.end == nil, f.killed && state == "CANCELLED":
		j.State, j.Note = job.Stopped, ""
	case f.stopped && state == "CANCELLED":
		j.State, j.Note = job.Stopped, job.Exit{Code: f.end.code, Stopped: true}.Reason()
	case state == "CANCELLED":
		j.State, j.Note = job.Stopped, "cancelled in Slurm"
	case !hasRun && j.Note == "":
		j.Note = "it could not start on its node; remote_dir must be a folder that all nodes can write to"
	case f.end == nil && j.Note == "":
		j.Note = "lost: it ended with no exit code, as when a node goes down"
	}
	if j.State == job.Failed && j.ExitCode != nil && *j.ExitCode == 0 {
		j.ExitCode = nil // the command's own success would hide that it was cut short
	}
}
