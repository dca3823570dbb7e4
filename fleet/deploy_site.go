package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/oldlaunch"
	"github.com/fleet/fleet/remote"
)

// A site is one host's part in a deploy.
type site struct {
	*hosts.Host
	deploy *deploy

	snapshot   gpuprobe.Snapshot // the latest
	quota      int               // jobs to start here
	deployment *compose.Deployment
	launch     *oldlaunch.Launch

	deployed Deployed
	tried    bool // jobs were told to start
	err      error
}

// isCandidate reports whether the host may be looked at (again). One that has
// answered before and then dropped out may come back while the deploy waits.
func (s *site) isCandidate() bool {
	return s.err == nil || remote.IsUnreachable(s.err) && s.snapshot.Login != "" && !s.tried
}

func (s *site) hasQuota() bool { return s.quota > 0 && s.err == nil }

func (s *site) survey(ctx context.Context) error {
	if s.err != nil {
		s.err, s.deployment, s.KeepOpen, s.deployed = nil, nil, false, Deployed{}
		s.Disconnect()
	}
	if _, err := s.Connect(ctx); err != nil {
		return err
	}
	snapshot, err := s.Probe(ctx, s.deploy.Probe)
	if err != nil {
		return err
	}
	if s.snapshot = snapshot; s.capacityWhenIdle() == 0 {
		return nil
	}
	return snapshot.Docker
}

func (s *site) capacity(snapshot gpuprobe.Snapshot) int {
	if s.deploy.NoGPU {
		return s.deploy.PerHost
	}
	return min(len(s.deploy.GPUs.Groups(snapshot.GPUs)), s.deploy.PerHost)
}

func (s *site) capacityWhenIdle() (jobs int) {
	for need := s.deploy.GPUs; jobs < s.deploy.PerHost && need.FitsWhenIdle(s.snapshot.GPUs); need.Count += s.deploy.GPUs.Count {
		jobs++
	}
	return jobs
}

// compareLoad orders hosts by the share of their cards that is taken, counting
// this deploy's, and then by CPU load.
func (s *site) compareLoad(other *site) int {
	load := func(s *site) (cards, cpu float64) {
		if s.snapshot.CPUPercent != nil {
			cpu = *s.snapshot.CPUPercent
		}
		if s.deploy.NoGPU {
			return float64(s.quota), cpu
		}
		taken := len(filter(s.snapshot.GPUs, func(gpu gpuprobe.GPU) bool { return len(gpu.Holders) > 0 || gpu.State == gpuprobe.Busy }))
		return float64(taken+s.quota*s.deploy.GPUs.Count) / float64(len(s.snapshot.GPUs)), cpu
	}
	cards, cpu := load(s)
	otherCards, otherCPU := load(other)
	return cmp.Or(cmp.Compare(cards, otherCards), cmp.Compare(cpu, otherCPU))
}

// fill starts up to quota jobs, without regard to other hosts.
func (s *site) fill(ctx context.Context) error {
	switch {
	case s.quota == 0:
		return nil
	case s.deploy.DryRun:
		for _, c := range s.choose(s.snapshot) {
			s.tried, s.deployed.Jobs = true, append(s.deployed.Jobs, s.describe(c))
		}
		return nil
	}
	err := s.prepare(ctx)
	if err == nil {
		err = s.reserve(ctx)
	}
	if err == nil {
		err = s.start(ctx)
	}
	if err != nil || s.tried {
		s.close(ctx)
	}
	return err
}

// prepare uploads and builds, once.
func (s *site) prepare(ctx context.Context) error {
	if s.deployed.Prepared {
		return nil
	}
	if err := s.build(ctx, s.deploy.builder); err != nil {
		return err
	}
	s.Step("start", "")
	if err := s.deployment.StartDependencies(ctx); err != nil {
		return err
	}
	s.deployed.Prepared = true
	return nil
}

// build uploads the project and gets its images, from another host if from is not nil.
func (s *site) build(ctx context.Context, from *builder) error {
	conn, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	if from != nil {
		// Before the upload, which keeps a session for itself: a host may allow only two.
		if err := from.supply(ctx, s); err != nil {
			return err
		}
	}
	s.Step("upload", "")
	if s.deployment, err = s.deploy.project.Open(ctx, conn.Conn, s.snapshot.Login); err != nil {
		return err
	}
	s.KeepOpen = true
	progress := compose.Progress{Upload: s.Transfer("upload"), Build: s.Log("build")}
	if err := s.deployment.Upload(ctx, progress); err != nil {
		return err
	}
	if from != nil {
		if err := s.deployment.UseImages(ctx, from.images); err != nil {
			return err
		}
	}
	built, err := s.deployment.Build(ctx, progress)
	s.deployed.Built = s.deployed.Built || built
	return err
}

func (s *site) reserve(ctx context.Context) (err error) {
	s.Step("start", "claiming cards")
	s.launch, err = oldlaunch.Reserve(ctx, s.Conn, s.ProbeOptions(s.deploy.Probe), func(snapshot gpuprobe.Snapshot) ([]oldlaunch.Job, error) {
		if s.snapshot = snapshot; snapshot.Docker != nil {
			return nil, snapshot.Docker
		}
		var jobs []oldlaunch.Job
		for _, c := range s.choose(snapshot) {
			script, err := s.deployment.Script(c.Container)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, oldlaunch.Job{ID: c.ID, Name: c.Name, User: s.user(), GPUs: c.cards, Port: c.Port, Script: script})
		}
		return jobs, nil
	})
	return err
}

func (s *site) release(ctx context.Context) error {
	launch := s.launch
	s.launch = nil
	ctx, cancel := hosts.CleanupContext(ctx)
	defer cancel()
	return launch.Release(ctx)
}

func (s *site) start(ctx context.Context) error {
	if len(s.launch.Jobs) == 0 || ctx.Err() != nil {
		return cmp.Or(s.release(ctx), ctx.Err())
	}
	launch := s.launch
	s.launch, s.tried = nil, true
	s.Step("start", "")
	ctx, cancel := hosts.CleanupContext(ctx)
	defer cancel()
	outcomes, failed := launch.Start(ctx)
	for i, outcome := range outcomes {
		j := s.describe(placed(launch.Jobs[i]))
		switch outcome.Word {
		case "started":
			failed = cmp.Or(failed, s.noteStart(&j, s.deployment.ParseStart(outcome.Text)))
		case "failed":
			failed = cmp.Or(failed, s.deployment.ExplainStart(outcome.Text))
			continue
		default:
			j.State = JobUnknown
		}
		s.deployed.Jobs = append(s.deployed.Jobs, j)
	}
	return failed
}

func (s *site) noteStart(j *Job, start compose.Start) error {
	j.Handle, j.Name, j.State, j.Started = start.ContainerID, cmp.Or(start.Name, j.Name), JobRunning, time.Now()
	j.Port = cmp.Or(start.Port, j.Port)
	if j.ExitCode = start.ExitCode; j.ExitCode == nil {
		return nil
	}
	if j.State, j.Ended = JobDone, j.Started; *j.ExitCode == 0 {
		s.Warn(j.Name + " has already ended, with exit code 0")
		return nil
	}
	j.State = JobFailed
	return hint.With(errors.New(strings.TrimSuffix(fmt.Sprintf("%s died at once, with exit code %d:\n%s", j.Name, *j.ExitCode, start.LastLines), ":\n")),
		"'fleet on %s logs %s' shows all its output", s.Target.Name, j.Name)
}

// takeBack stops what has just been started, when the rest of a total could not be.
func (s *site) takeBack(ctx context.Context) error {
	running := filter(s.deployed.Jobs, func(j Job) bool { return j.State == JobRunning })
	if len(running) == 0 {
		return nil
	}
	ctx, cancel := hosts.CleanupContext(ctx)
	defer cancel()
	s.Step("stop", "")
	s.Warn("--total starts all or none, so the jobs that had started here were stopped again")
	conn, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	stopped, err := jobctl.StopOnHost(ctx, s.Host, conn, running, 0)
	s.deployed.Jobs = append(filter(s.deployed.Jobs, func(j Job) bool { return j.State != JobRunning }), stopped...)
	return err
}

// close has the host clean up. If it does not answer, it does so by itself.
func (s *site) close(ctx context.Context) {
	if s.deployment == nil {
		return
	}
	deployment := s.deployment
	s.deployment, s.KeepOpen = nil, false
	s.Warn(deployment.Warnings...)
	s.deployed.Uploaded = deployment.Uploaded
	ctx, cancel := hosts.CleanupContext(ctx)
	defer cancel()
	if err := deployment.Close(ctx); err != nil && !remote.IsUnreachable(err) {
		s.Warn("the host was not seen to clean up (" + err.Error() + "); the next command does it")
	}
}

// verdict returns the site's error, or why it has no jobs.
func (s *site) verdict() error {
	switch room := s.capacity(s.snapshot); {
	case s.err != nil || s.tried:
		return s.err
	case room == 0:
		return hosts.Skip(errors.New(s.deploy.GPUs.Shortfall(s.snapshot.GPUs)))
	case s.deploy.hasStarted():
		return hosts.Skip(errors.New("not needed"))
	default:
		return hosts.Skip(fmt.Errorf("has room for %d", room))
	}
}
