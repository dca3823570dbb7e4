package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/oldlaunch"
)

// A berth is one host's part in a rollout.
type berth struct {
	*hosts.Host
	rollout *rollout
	session hostconn.Host

	jobs   []Job // everybody's, at the last look
	old    Job   // the one that has the name; zero if none
	ground docker.Ground
	dotenv []string // the values of .env here
	cards  []gpuprobe.GPU
	image  docker.Image
	hold   *oldlaunch.Launch // keeps the cards while --cold has no container
	holder *hosts.Host       // whose connection that is on

	swapped bool // this command has started a container here
	result  RolledOut
	err     error
}

func (b *berth) oldRuns() bool { return b.old.State == JobRunning }

// findOld looks for the container that has the name, and checks that it may be touched.
func (b *berth) findOld(ctx context.Context, mounts config.ContainerKeys) (err error) {
	r := b.rollout
	if b.jobs, err = (docker.Runner{}).List(ctx, b.session); err != nil {
		return err
	}
	b.old = Job{}
	if i := slices.IndexFunc(b.jobs, func(j Job) bool { return j.Name == r.Name }); i >= 0 {
		b.old = b.jobs[i]
	}
	b.ground, err = docker.SurveyGround(ctx, b.session, r.Name, mounts, b.old.User)
	switch {
	case errors.Is(err, docker.ErrSwapUnderWay):
		b.noteRunning(RunningUnknown, "")
	case !b.oldRuns():
		b.noteRunning(RunningNone, "")
	case !b.swapped:
		b.result.Replaced = true
		b.noteRunning(RunningOld, b.ground.Image, b.old)
	}
	return cmp.Or(b.mayReplace(), err)
}

func (b *berth) noteRunning(which Running, image string, jobs ...Job) {
	b.result.Running, b.result.RunningImage, b.result.Jobs = which, image, jobs
}

func (b *berth) mayReplace() error {
	switch old := b.old; {
	case old.Handle == "" || old.Managed && old.Mine && old.Service == old.Name:
		return nil
	case old.Managed && !old.Mine:
		return hint.With(fmt.Errorf("the container %s is %s's", old.Name, old.User), "choose another name")
	case !old.Managed && b.ground.OthersLogin:
		return hint.With(fmt.Errorf("the container %s looks like %s's, by its name or its mounts", old.Name, old.User),
			"choose another name; if it is yours, remove it with docker")
	case !b.rollout.Adopt:
		return hint.With(fmt.Errorf("there is a container %s that no rollout started", old.Name), "if it is yours, add --adopt")
	}
	return nil
}

// survey fails the host for whatever can be known before the image is there.
func (b *berth) survey(ctx context.Context) error {
	r := b.rollout
	snapshot, err := b.Probe(ctx, r.Probe)
	if err = cmp.Or(err, snapshot.Docker); err != nil {
		return err
	}
	if err := b.findOld(ctx, r.ContainerKeys); err != nil {
		return err
	}
	b.dotenv, err = b.session.Env(ctx, r.dotenv, ".")
	if err != nil {
		return err
	}
	if b.cards, err = b.chooseCards(snapshot, b.old.ID); err == nil && r.SeesEveryCard() && len(b.cards) < len(snapshot.GPUs) {
		b.Warn(r.Name + " is privileged or mounts /dev, so only CUDA_VISIBLE_DEVICES holds it to its cards")
	}
	return err
}

// rehearse tells what would run.
func (b *berth) rehearse(ctx context.Context) (err error) {
	r := b.rollout
	if r.Ship {
		b.image = r.source.Image
	} else if b.image, err = docker.InspectImage(ctx, b.Conn, r.Image); err != nil {
		return err
	} else if b.image.ID == "" && r.Pull == config.PullNever {
		return b.lacksImage()
	}
	b.result.ImageID = b.image.ID
	b.noteRunning(RunningNew, r.Image, b.describe("", ""))
	return nil
}

func (b *berth) describe(id, user string) Job {
	j := Job{
		ID: id, Name: b.rollout.Name, Kind: job.KindContainer, User: user, Mine: true, Managed: true,
		Project: b.Pool.Config.Project, Service: b.rollout.Name, State: JobPending,
		// Its containers are one thing, also when hosts got theirs at different times.
		Launch: job.Slug(user + "/" + b.Pool.Config.Project + "/" + b.rollout.Name),
	}
	for _, gpu := range b.cards {
		j.GPUs, j.GPUUUIDs = append(j.GPUs, gpu.Index), append(j.GPUUUIDs, gpu.UUID)
	}
	return j
}

// plan chooses the cards from a fresh look, and says what the host is to do.
func (b *berth) plan(snapshot gpuprobe.Snapshot, predecessor string) (_ docker.Swap, _ Job, err error) {
	r := b.rollout
	if b.cards, err = b.chooseCards(snapshot, predecessor); cmp.Or(snapshot.Docker, err) != nil {
		return docker.Swap{}, Job{}, cmp.Or(snapshot.Docker, err)
	}
	me := job.NewPerson(snapshot.Login, b.Pool.Config.Owner)
	j := b.describe(job.NewID(), me.Owner)
	spec := r.ContainerKeys
	spec.Env = slices.Concat(b.dotenv, spec.Env)
	return docker.Swap{
		Spec: spec, ImageID: b.image.ID, Unseen: b.ground.Unseen, Old: b.old, DiscardOld: b.swapped && b.old.ID == b.lastStarted(),
		Ready: r.Ready, ReadyTimeout: time.Duration(r.ReadyTimeout), StopTimeout: time.Duration(r.StopTimeout),
		New: docker.Instance{
			Image: r.Image, Command: r.Command, Home: b.ground.Home,
			AllGPUs: r.GPUs == config.AllCards && len(b.cards) == len(snapshot.GPUs),
			Env:     []string{"FLEET_RANK=" + strconv.Itoa(b.result.Rank), "FLEET_HOSTS=" + strings.Join(r.peers, ","), "FLEET_HEAD=" + r.peers[0]},
			Labels:  container.LabelsOf(j, me),
		},
	}, j, nil
}

func (b *berth) lastStarted() string {
	if len(b.result.Jobs) == 0 {
		return ""
	}
	return b.result.Jobs[0].ID
}

// swap claims the cards, and has the host replace the container.
func (b *berth) swap(ctx context.Context) error {
	r := b.rollout
	b.Step("claim", "")
	if err := b.findOld(ctx, r.ContainerKeys); err != nil {
		return err
	}
	predecessor := b.old.ID
	if b.hold != nil {
		predecessor = b.hold.Jobs[0].ID
	}
	var (
		swap docker.Swap
		next Job
	)
	launch, err := oldlaunch.Reserve(ctx, b.Conn, b.ProbeOptions(r.Probe), func(snapshot gpuprobe.Snapshot) (_ []oldlaunch.Job, err error) {
		if swap, next, err = b.plan(snapshot, predecessor); err != nil {
			return nil, err
		}
		return []oldlaunch.Job{{
			ID: next.ID, Name: next.Name, User: next.User, GPUs: b.cards, Share: r.Share, Replaces: predecessor,
			Script: swap.Script(), Slow: swap.ReadyTimeout + swap.StopTimeout, Step: func(step string) { b.Step(step, "") },
		}}, nil
	})
	b.letGo(ctx)
	if err != nil {
		// The cards may have gone to another rollout of the name, and the old container with them.
		if again := b.findOld(ctx, config.ContainerKeys{}); errors.Is(again, docker.ErrSwapUnderWay) {
			return again
		}
		return b.ExplainDisk(ctx, err)
	} else if ctx.Err() != nil {
		launch.Close()
		return ctx.Err()
	}

	// After Ctrl-C the host still has to say which container it was left with.
	patient, session := context.WithoutCancel(ctx), b.session
	defer context.AfterFunc(ctx, func() { _ = swap.CallOff(patient, session) })()
	outcomes, err := launch.Start(patient)
	if err != nil {
		b.noteRunning(RunningUnknown, "")
		return hint.With(err, "the host finishes the swap, or goes back, by itself; 'fleet ps' shows which")
	}
	ending, err := swap.Parse(outcomes[0].Text)
	b.noteEnding(ending, next, err == nil)
	return err
}

func (b *berth) noteEnding(ending docker.Swapped, next Job, ok bool) {
	if samples := b.result.Samples; len(samples) > 0 {
		last := &samples[len(samples)-1]
		last.Stop, last.Start, last.Ready, last.OK = ending.Stop, ending.Start, ending.Ready, ok
	}
	switch ending.Running {
	case "untouched":
	case "new":
		next.Handle, next.State, next.Started, b.swapped = ending.Container, JobRunning, time.Now(), true
		b.noteRunning(RunningNew, b.rollout.Image, next)
	case "old":
		again := b.old
		if again.Handle, again.Started = ending.Container, time.Now(); !again.Managed {
			again.ID = (&container.Container{ID: ending.Container}).JobID()
		}
		if b.noteRunning(RunningOld, b.ground.Image, again); b.swapped {
			b.result.Running = RunningNew // an earlier run of this rollout started it
		}
		if ending.Copied {
			b.Warn("the old " + again.Name + " was removed once it had stopped, so what runs is a fresh container with its image and settings")
		}
	default:
		b.noteRunning(Running(ending.Running), "")
	}
}

func (b *berth) stop(ctx context.Context) (err error) {
	r := b.rollout
	if err := b.findOld(ctx, config.ContainerKeys{}); err != nil {
		return err
	} else if !b.oldRuns() {
		return hosts.Skip(errors.New("no " + r.Name + " runs"))
	} else if r.DryRun {
		b.noteRunning(RunningNone, "", b.old)
		return nil
	}
	b.Step("stop", "")
	began := time.Now()
	stopped, err := jobctl.StopOnHost(ctx, b.Host, b.session, []Job{b.old}, time.Duration(r.StopTimeout))
	if err != nil {
		b.noteRunning(RunningUnknown, "", stopped...)
		return err
	}
	if b.noteRunning(RunningNone, "", stopped...); !b.old.Managed {
		if err := docker.DropRestartPolicy(ctx, b.Conn, b.old.Handle); err != nil {
			return err
		}
	}
	b.result.Samples = []Sample{{Run: 1, OK: true}}
	b.result.Samples[0].Stop = new(time.Since(began).Round(time.Millisecond).Seconds())
	return nil
}
