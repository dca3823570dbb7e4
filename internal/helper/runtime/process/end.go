//go:build linux

package process

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

const (
	pollInterval = 100 * time.Millisecond
	// A process that the command leaves behind gets leftoverPause to end by itself, and leftoverGrace once it is asked to.
	leftoverPause = 200 * time.Millisecond
	leftoverGrace = 5 * time.Second
	// memoryInterval is how closely a SIGKILL must follow a kill for memory to count as one.
	memoryInterval = 3 * time.Second
)

func (p *process) Wait(ctx context.Context) (job.Exit, error) {
	exit := p.awaitLeader(ctx)
	if ctx.Err() != nil {
		return exit, ctx.Err()
	}
	p.asked.NoteEnd()
	p.endLeftovers()
	p.finishEngine(ctx)
	isMarked := func(why runtime.Reason) bool {
		_, isAsked := p.grace(why)
		return isAsked
	}
	exit = runtime.WithMarks(exit, isMarked)
	exit.OutOfMemory = exit.OutOfMemory && !slices.ContainsFunc(runtime.Reasons, isMarked)
	if p.output != nil {
		p.output.close()
	}
	if !exit.Lost {
		_ = p.folder.NoteExit(exit) // lists then read the leader's draft
	}
	return exit, nil
}

func (p *process) HasEnded(context.Context) bool { return !p.folder.Session().LeaderRuns() }

func (p *process) awaitLeader(ctx context.Context) job.Exit {
	if p.leader == nil {
		for session := p.folder.Session(); session.LeaderRuns() && ctx.Err() == nil; {
			time.Sleep(pollInterval)
		}
		return p.folder.Exit()
	}
	ended := make(chan error, 1)
	go func() { ended <- p.leader.Wait() }()
	// The kernel counts its kills for the whole host, so only those of the last moments count.
	earlierKills := proc.MemoryKills()
	recentKills := earlierKills
	for {
		select {
		case <-ctx.Done():
			return job.Exit{}
		case <-time.After(memoryInterval):
			earlierKills, recentKills = recentKills, proc.MemoryKills()
		case <-ended:
			code := proc.ExitCode(p.leader.ProcessState)
			return job.Exit{Code: code, Time: time.Now(), OutOfMemory: code == job.KilledCode && proc.MemoryKills() > earlierKills}
		}
	}
}

// grace reports whether this process or another has asked the job to end for that reason, and the time that it was given.
func (p *process) grace(why runtime.Reason) (_ time.Duration, isAsked bool) {
	if grace, isAsked := p.asked.Grace(why); isAsked {
		return grace, true
	}
	return p.folder.Marked(why)
}

func (p *process) endLeftovers() {
	for _, mark := range runtime.Reasons {
		// They have been asked already, and may be saving their work.
		if grace, isMarked := p.grace(mark); isMarked {
			p.killAfter(grace)
			return
		}
	}
	if !p.signal(0) {
		return
	}
	time.Sleep(leftoverPause)
	if proc.HasAnyWithout(p.folder.Session(), job.Mark(p.spec.ID), p.enteredMark()) {
		p.note("ended what the command left running; to leave a job running, use --detach and no &")
	}
	if p.signal(syscall.SIGTERM) {
		p.killAfter(leftoverGrace)
	}
}

func (p *process) Stop(_ context.Context, why runtime.Reason, grace time.Duration) error {
	if !p.asked.Add(why, grace) {
		return nil
	}
	switch why {
	case runtime.TimedOut:
		p.note("the job has run past its time-out of " + sh.Grace(p.spec.TimeLimit()).Value + " seconds")
	case runtime.Yielded:
		p.note("the job yields its GPUs, and has " + sh.Grace(grace).Value + " seconds to end")
	case runtime.Outgrown:
		p.note("the job has outgrown its share of a GPU that others need")
	case runtime.Strayed:
		p.note("the job has computed on a GPU that it was not given")
	case runtime.Idle:
		p.note("the job's GPUs have been idle for too long")
	}
	_ = p.folder.SetMark(why, grace) // a full disk must not keep a job running
	if grace > 0 {
		p.askToEnd()
	}
	p.killAfter(grace)
	return nil
}

// askToEnd signals only the first process of a container that runs apart. Its client must stay, to pass on the last output.
func (p *process) askToEnd() {
	for _, c := range p.folder.Containers() {
		if c.Session.LeaderRuns() && syscall.Kill(c.Session.Leader(), c.StopSignal) == nil {
			return
		}
	}
	p.signal(syscall.SIGTERM)
}

// signal reports whether the job has a process left.
func (p *process) signal(signal syscall.Signal) bool {
	pids := proc.Find(p.folder.Session(), job.Mark(p.spec.ID))
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // it may just have ended
	}
	return len(pids) > 0
}

// killAfter gives the job that long to end, and kills what is left. One that is stuck in the
// driver still has its card, so this waits for it however long that takes.
func (p *process) killAfter(grace time.Duration) {
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if !p.signal(0) {
			return
		}
	}
	for p.signal(syscall.SIGKILL) {
		time.Sleep(pollInterval)
	}
}

func (p *process) Note(_ context.Context, text string) error {
	if p.output != nil && p.output.terminal != nil {
		p.output.terminal.Note(text)
	}
	p.note(text)
	return nil
}

func (p *process) note(text string) {
	if p.output != nil {
		p.output.log.Note(text)
	}
}
