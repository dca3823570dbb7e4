//go:build linux

// Package swap puts a rollout's new container in the old one's place, or the old one back.
// It runs in the job's supervisor, so it comes to its end without the client.
package swap

import (
	"context"
	"errors"
	"os"
	"path"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	pollInterval = 100 * time.Millisecond
	lockTimeout  = 2 * time.Second
	// renameTimeout is how long an old container may take to give up its name.
	renameTimeout = 30 * time.Second
	// releaseTimeout is how long a stopped container's supervisor may take to end.
	releaseTimeout = 10 * time.Second
	// dockerTimeout is how long a swap waits for a Docker that is restarting.
	dockerTimeout = 2 * time.Minute
	// minimumLife is how long a container must last if nothing else tells that it works.
	minimumLife = time.Second
	outputLines = 13
)

// A Claim is the hold on the cards of both containers.
type Claim interface {
	Text() hostdir.Claim
	Rewrite(text hostdir.Claim) error
	Release()
}

// Run swaps the containers for a placed job with a Replace, and tells step of each phase. It leaves the claim
// with the cards of the container that it has started, and returns that. Without one, it releases the claim.
func Run(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, held Claim, step func(string)) (job.Swap, runtime.Runtime) {
	survivor := &docker.ImageContainer{Container: docker.Container{Dirs: dirs, Spec: spec}}
	s := &swap{dirs: dirs, spec: spec, replace: *spec.Replace, engine: &dockerCLI{spec: spec}, claim: held, step: step, adopt: survivor.Adopt}
	if !s.run(ctx) {
		return s.result, nil
	}
	return s.result, survivor
}

// A swap is the state of one Run.
type swap struct {
	dirs    hostdir.Dirs
	spec    job.Spec
	replace job.Replace
	engine  engine
	claim   Claim
	step    func(string)
	adopt   func(docker.Details) // is told of each container that is started

	old          docker.Details // zero if there is none
	new          docker.Details // zero until it is created
	createTime   time.Duration
	askedToStop  bool // the old one
	isDockerAway bool // so any container may run
	result       job.Swap
}

// A fault ends the way forward.
type fault struct {
	kind   job.SwapFault
	output string
	hint   string
}

func faultOf(kind job.SwapFault, err error) *fault { return &fault{kind, err.Error(), hint.Of(err)} }

func (s *swap) name() string { return s.spec.Assigned.Name }

// temporaryName is the new container's until the old one is out of the way, and again after a failure.
func (s *swap) temporaryName() string { return s.name() + "." + s.spec.ID }

// run reports whether the claim lives on.
func (s *swap) run(ctx context.Context) bool {
	lock, failure := s.lockName()
	if failure == nil {
		defer lock.Close()
		defer os.Remove(s.cancelMark())
		failure = s.findOld(ctx)
	}
	if failure != nil {
		s.result = job.Swap{Survivor: job.SurvivorUnknown, Fault: failure.kind, Output: failure.output}
		s.claim.Release()
		return false
	}

	if failure := s.goForward(ctx); failure != nil {
		s.result.Fault = failure.kind
		s.result.Output = failure.output
		s.result.Hint = failure.hint
		s.result.Survivor = s.goBack(ctx)
		s.result.Output = supervisor.LastLines(s.result.Output, outputLines)
	} else {
		s.result.Survivor = job.SurvivorNew
		s.finish(ctx)
	}
	keepsClaim := s.result.Survivor != job.SurvivorNone && s.result.Survivor != job.SurvivorUntouched
	if !keepsClaim {
		s.claim.Release()
	}
	if s.isDockerAway {
		s.result.Survivor = job.SurvivorUnknown
		s.result.Fault = job.SwapDockerAway
	}
	return keepsClaim
}

func (s *swap) lockName() (*os.File, *fault) {
	folder := s.dirs.Rollout(s.name())
	if err := claim.MakeSharedDirs(s.dirs, path.Dir(folder), folder); err != nil {
		return nil, faultOf(job.SwapCannotLock, err)
	}
	lock, err := flock.Open(folder, os.O_RDONLY, flock.Exclusive, lockTimeout)
	switch {
	case errors.Is(err, flock.ErrHeld):
		return nil, &fault{kind: job.SwapUnderWay}
	case err != nil:
		return nil, faultOf(job.SwapCannotLock, err)
	}
	return lock, nil
}

// findOld fails if the name has gone to another container than the one that the client has checked.
func (s *swap) findOld(ctx context.Context) *fault {
	holder, err := s.holderOfName(ctx)
	if err != nil {
		return faultOf(job.SwapCannotCreate, err)
	}
	if holder.ID != "" && holder.ID != s.replace.OldContainer {
		return &fault{kind: job.SwapUnderWay}
	}
	s.old = holder
	return nil
}

// holderOfName returns the container that has the name, or the zero value.
func (s *swap) holderOfName(ctx context.Context) (docker.Details, error) {
	holder, err := s.engine.inspect(ctx, s.name())
	if err != nil && !errors.Is(err, docker.ErrNoContainer) {
		return docker.Details{}, err
	}
	if holder.Name != s.name() { // Docker also takes a name for the start of an id
		return docker.Details{}, nil
	}
	return holder, nil
}

func (s *swap) oldRan() bool           { return s.old.State.Running }
func (s *swap) oldRemovesItself() bool { return s.oldRan() && s.old.HostConfig.AutoRemove }

func (s *swap) goForward(ctx context.Context) *fault {
	phases := []func(context.Context) *fault{s.checkOld, s.createNew, s.checkCancelled, s.stopOld, s.startNew, s.awaitReady}
	for _, phase := range phases {
		if failure := phase(ctx); failure != nil {
			return failure
		}
	}
	return nil
}

// checkOld makes sure that there is a way back.
func (s *swap) checkOld(ctx context.Context) *fault {
	if !s.oldRemovesItself() {
		return nil
	}
	trial := s.temporaryName() + "-copy"
	if err := s.engine.createCopy(ctx, s.old, trial); err != nil {
		return faultOf(job.SwapCannotCopy, err)
	}
	_ = s.engine.remove(ctx, trial) // a later launch removes what was never started
	return nil
}

func (s *swap) createNew(ctx context.Context) *fault {
	if err := s.engine.checkSources(ctx); err != nil {
		return faultOf(job.SwapCannotCreate, err)
	}
	began := time.Now()
	created, err := s.engine.create(ctx, s.temporaryName())
	if err != nil {
		return faultOf(job.SwapCannotCreate, err)
	}
	s.new = created
	s.result.Container = created.ID
	s.createTime = time.Since(began)
	if created.Image != s.replace.ImageID {
		return &fault{kind: job.SwapImageChanged}
	}
	return nil
}

func (s *swap) cancelMark() string { return path.Join(s.dirs.Rollout(s.name()), s.spec.ID) }

func (s *swap) checkCancelled(context.Context) *fault {
	if exists(s.cancelMark()) {
		return &fault{kind: job.SwapCancelled}
	}
	return nil
}

func (s *swap) stopMark(id string) string { return docker.StopMark(s.dirs, id, runtime.Stopped) }

func (s *swap) stopOld(ctx context.Context) *fault {
	began := time.Now()
	if s.old.ID != "" {
		if err := s.moveOldAside(ctx); err != nil {
			return faultOf(job.SwapCannotStop, err)
		}
	}
	if s.oldRan() {
		s.step("stop")
		s.askedToStop = true
		_ = os.Mkdir(s.stopMark(s.old.ID), 0o777) // without it, the job only shows as failed
		if err := s.engine.stop(ctx, s.old.ID, s.replace.StopTimeout); err != nil && s.isRunning(ctx, s.old.ID) {
			return faultOf(job.SwapCannotStop, err)
		}
		s.awaitOldClaim()
	}
	s.result.Stop = seconds(time.Since(began))
	return nil
}

// moveOldAside frees the name. A container that is being removed cannot be renamed, and soon gives it up.
func (s *swap) moveOldAside(ctx context.Context) error {
	deadline := time.Now().Add(renameTimeout)
	for {
		err := s.engine.rename(ctx, s.old.ID, s.name()+"."+s.old.ID[:job.ShortIDLength])
		if err == nil {
			return nil
		}
		if holder, unseen := s.holderOfName(ctx); unseen == nil && holder.ID != s.old.ID {
			return nil
		}
		if time.Now().After(deadline) {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// awaitOldClaim waits for the old supervisor to remove its claim, whose name this swap may need to go back.
func (s *swap) awaitOldClaim() {
	if !job.IsID(s.replace.OldJob) {
		return
	}
	if file, err := flock.Open(path.Join(s.dirs.Claims(), s.replace.OldJob), os.O_RDONLY, flock.Shared, releaseTimeout); err == nil {
		file.Close()
	}
}

func (s *swap) startNew(ctx context.Context) *fault {
	s.step("start")
	began := time.Now()
	if err := s.engine.rename(ctx, s.new.ID, s.name()); err != nil {
		return faultOf(job.SwapCannotStart, err)
	}
	if err := s.engine.start(ctx, s.new.ID); err != nil {
		return faultOf(job.SwapCannotStart, err)
	}
	s.result.Start = seconds(s.createTime + time.Since(began))
	s.adopt(s.new)
	if err := s.engine.checkNodes(ctx, s.new.ID, s.spec.Assigned.Access); err != nil {
		return faultOf(job.SwapCannotStart, err)
	}
	return nil
}

func (s *swap) awaitReady(ctx context.Context) *fault {
	s.step("ready")
	began := time.Now()
	deadline := began.Add(s.replace.ReadyTimeout)
	for {
		output, isReady := s.askIfReady(ctx, deadline)
		if isReady {
			break
		}
		if failure := s.checkCancelled(ctx); failure != nil {
			return failure
		}
		if !s.isRunning(ctx, s.new.ID) {
			return &fault{kind: job.SwapNewEnded}
		}
		if !time.Now().Before(deadline) {
			return &fault{kind: job.SwapNotReady, output: output}
		}
		time.Sleep(pollInterval)
	}
	took := time.Since(began)
	if s.replace.Ready == "" && !s.new.HasHealthCheck() {
		time.Sleep(minimumLife)
	}
	if !s.isRunning(ctx, s.new.ID) {
		return &fault{kind: job.SwapNewEnded}
	}
	s.result.Ready = seconds(took)
	return nil
}

func (s *swap) askIfReady(ctx context.Context, deadline time.Time) (output string, isReady bool) {
	switch {
	case s.replace.Ready != "":
		// The last try gets a moment too.
		ctx, cancel := context.WithTimeout(ctx, max(time.Until(deadline), 0)+time.Second)
		defer cancel()
		output, err := s.engine.exec(ctx, s.new.ID, string(s.replace.Ready))
		return output, err == nil
	case s.new.HasHealthCheck():
		details, err := s.engine.inspect(ctx, s.new.ID)
		return "", err == nil && details.State.Health.Status == "healthy"
	}
	return "", true
}

// finish lets go of the old container and its cards.
func (s *swap) finish(ctx context.Context) {
	text := s.claim.Text()
	text.GPUUUIDs, text.Container = s.spec.Assigned.GPUUUIDs, s.new.ID
	_ = s.claim.Rewrite(text) // else more cards than needed stay claimed, and its supervisor cannot tell the container's processes
	if s.old.ID == "" {
		return
	}
	// With a restart policy it would come back with dockerd, on cards that others have by then.
	_ = s.engine.dropRestartPolicy(ctx, s.old.ID) // fails for one that has gone
	discard := s.replace.DiscardOld || s.old.State.Status == "created"
	if discard {
		_ = s.engine.remove(ctx, s.old.ID) // else it stays as an ended job
	}
	if discard || s.oldRemovesItself() {
		os.Remove(s.stopMark(s.old.ID))
	}
}

// isRunning waits for a Docker that is restarting. If that stays away, the container may run.
func (s *swap) isRunning(ctx context.Context, id string) bool {
	deadline := time.Now().Add(dockerTimeout)
	for {
		details, err := s.engine.inspect(ctx, id)
		if err == nil && details.State.Running {
			s.adoptIfOwn(details)
		}
		if err == nil || errors.Is(err, docker.ErrNoContainer) {
			return details.State.Running
		}
		if s.isDockerAway || time.Now().After(deadline) {
			s.isDockerAway = true
			return true
		}
		s.step("waiting for Docker")
		time.Sleep(time.Second)
	}
}

// adoptIfOwn lets the supervisor know the new container's process, by which it sees its end while Docker is away.
func (s *swap) adoptIfOwn(details docker.Details) {
	if details.ID == s.new.ID {
		s.adopt(details)
	}
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

func seconds(d time.Duration) *float64 { return new(d.Round(10 * time.Millisecond).Seconds()) }
