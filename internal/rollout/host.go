package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/timing"
)

// A hostRollout is one host's part in a rollout.
type hostRollout struct {
	*hosts.Host
	rollout *rollout
	conn    hostconn.Host

	person     job.Person
	containers []job.Job // everybody's, at the last look
	old        job.Job   // the one that has the name; zero if none
	preflight  docker.Preflight
	hasData    bool
	dotenv     []string // the values of .env here
	planned    job.Assignment
	image      docker.Image
	hold       *hold // nil unless --cold has removed the container

	swapped bool // this command has started a container here
	outcome Outcome
	err     error
}

func (h *hostRollout) oldRuns() bool { return h.old.State == job.Running }

func (h *hostRollout) noteRunning(which Running, image string, jobs ...job.Job) {
	h.outcome.Running = which
	h.outcome.RunningImage = image
	h.outcome.Jobs = jobs
}

// findOld looks for the container that has the name, and checks that it may be touched and that the bind sources of keys exist.
func (h *hostRollout) findOld(ctx context.Context, keys config.ContainerKeys) error {
	name := h.rollout.Name
	if !h.Backend.Capabilities().Docker {
		return hint.With(errors.New("it runs no containers"), "leave it out of the set")
	}
	listing, err := h.Backend.List(ctx, h.conn, job.KindContainer)
	if err != nil {
		return err
	}
	if len(listing.Unseen) > 0 {
		return hint.None(errors.New(listing.Unseen[0]))
	}
	h.containers = listing.Jobs
	h.old = job.Job{}
	if i := slices.IndexFunc(h.containers, func(j job.Job) bool { return j.Name == name }); i >= 0 {
		h.old = h.containers[i]
	}
	h.preflight, err = docker.RunPreflight(ctx, h.conn, keys, name, h.old.User)
	switch {
	case h.preflight.IsBeingSwapped:
		err = errUnderWay
		h.noteRunning(RunningUnknown, "")
	case !h.oldRuns():
		h.noteRunning(RunningNone, "")
	case !h.swapped:
		h.outcome.Replaced = true
		h.noteRunning(RunningOld, h.old.Image, h.old)
	}
	if refusal := checkReplaceable(h.old, h.preflight.IsOthersLogin, h.rollout.Adopt); refusal != nil {
		return refusal
	}
	return err
}

// checkReplaceable returns why a rollout may not touch the container that has its name.
func checkReplaceable(old job.Job, isOthersLogin, adopt bool) error {
	switch {
	case old.Handle == "", old.Managed && old.Mine && old.Service == old.Name:
		return nil
	case old.Managed && !old.Mine:
		return hint.With(fmt.Errorf("the container %s is %s's", old.Name, old.User), "choose another name")
	case !old.Managed && isOthersLogin:
		return hint.With(fmt.Errorf("the container %s looks like %s's, by its name or its mounts", old.Name, old.User),
			"choose another name; if it is yours, remove it with docker")
	case !adopt:
		return hint.With(fmt.Errorf("there is a container %s that no rollout started", old.Name), "if it is yours, add --adopt")
	}
	return nil
}

// plan fails the host for whatever can be known before the image is there.
func (h *hostRollout) plan(ctx context.Context) error {
	r := h.rollout
	snapshot, err := h.Probe(ctx, r.Probe)
	if err != nil {
		return err
	}
	if snapshot.Docker != nil {
		return engine.CheckWithoutDocker(ctx, h.conn, snapshot.Docker, false)
	}
	h.person = job.NewPerson(snapshot.Login, h.Pool.Config.Owner)
	if err := h.findOld(ctx, r.ContainerKeys); err != nil {
		return err
	}
	if err := h.checkData(ctx); err != nil {
		return err
	}
	h.dotenv, err = h.conn.Env(ctx, r.dotenv, ".")
	if err != nil {
		return err
	}

	spec := h.spec()
	h.warnOfUnusableCards(snapshot, spec)
	plan := placement.Place([]placement.Host{{Snapshot: snapshot}}, spec, placement.Policy{PerHost: 1})[0]
	if plan.Err != nil {
		return plan.Err
	}
	h.planned = plan.Assignments[0]
	h.warnOfOtherCards(snapshot, spec)
	if spec.Container.SeesEveryCard() && len(h.planned.GPUs) < len(snapshot.GPUs) {
		h.Warn(r.Name + " is privileged or mounts /dev, so only CUDA_VISIBLE_DEVICES holds it to its cards")
	}
	return nil
}

// warnOfUnusableCards tells of the cards that "all" leaves out, unless allow_gpus does.
func (h *hostRollout) warnOfUnusableCards(snapshot gpuprobe.Snapshot, spec job.Spec) {
	for _, gpu := range snapshot.GPUs {
		isAllowed := gpu.IsAmong(h.Config.AllowGPUs)
		if spec.Replace.AllCards && gpu.State == gpuprobe.Unusable && isAllowed && placement.RequestOf(spec.Needs).Fits(gpu) {
			h.Warn(fmt.Sprintf("card %d is left out: %s", gpu.Index, gpu.Reason))
		}
	}
}

// warnOfOtherCards tells of the sound cards that "all" leaves out.
func (h *hostRollout) warnOfOtherCards(snapshot gpuprobe.Snapshot, spec job.Spec) {
	others := lists.Filter(snapshot.GPUs, func(gpu gpuprobe.GPU) bool {
		return gpu.State != gpuprobe.Unusable && placement.RequestOf(spec.Needs).Fits(gpu) && !slices.Contains(h.planned.GPUUUIDs, gpu.UUID)
	})
	if spec.Replace.AllCards && len(others) > 0 {
		h.Warn(fmt.Sprintf("%s gets only GPU %s: a job has one MIG slice or whole cards of one vendor. Choose with --gpu-model",
			spec.Name, job.JoinIndexes(h.planned.GPUs)))
	}
}

// showPlan tells what would run.
func (h *hostRollout) showPlan(ctx context.Context) (err error) {
	r := h.rollout
	if r.Ship {
		h.image = r.source.Image
	} else {
		h.image, err = h.localImage(ctx)
	}
	if err != nil {
		return err
	}
	spec := h.spec()
	spec.ID = ""
	spec.Assigned = h.planned
	h.outcome.ImageID = h.image.ID
	h.noteRunning(RunningNew, r.Image, spec.Job())
	return nil
}

// spec describes a new job, which is to replace the container that was last seen.
func (h *hostRollout) spec() job.Spec {
	r := h.rollout
	project := h.Pool.Config.Project
	rankEnv := []string{"FLEET_RANK=" + strconv.Itoa(*h.outcome.Rank), "FLEET_HOSTS=" + strings.Join(r.peers, ","), "FLEET_HEAD=" + r.peers[0]}
	spec := job.Spec{
		Version: job.SpecVersion, ID: job.NewID(), Name: r.Name,
		// Its containers are one thing, also when hosts got theirs at different times.
		Launch: job.Slug(h.person.Owner + "/" + project + "/" + r.Name),
		Person: h.person, Project: project, Service: r.Name, Created: time.Now(),
		Runtime: job.RuntimeDocker, Container: h.container(), Data: r.data,
		Command: r.Command, Env: slices.Concat[job.Words](rankEnv, h.dotenv, job.Words(r.Env)),
		Needs: job.Needs{GPUs: max(int(r.GPUs), 0), Model: r.GPUModel, MemoryMiB: r.GPUMemoryMiB, Indexes: r.GPUIDs},
		Replace: &job.Replace{
			Predecessor: h.old.ID, AllCards: r.GPUs == config.AllCards, Share: r.Share,
			OldContainer: h.old.Handle, OldJob: h.old.ID, DiscardOld: h.hasStarted(h.old),
			ImageID: h.image.ID, HiddenSources: h.preflight.HiddenSources,
			Ready: job.Text(r.Ready), ReadyTimeout: time.Duration(r.ReadyTimeout), StopTimeout: time.Duration(r.StopTimeout),
		},
	}
	if h.hold != nil {
		spec.Replace.Predecessor = h.hold.id
	}
	return spec
}

// hasStarted reports whether an earlier run of this rollout started j.
func (h *hostRollout) hasStarted(j job.Job) bool {
	return h.swapped && len(h.outcome.Jobs) > 0 && h.outcome.Jobs[0].ID == j.ID
}

// stop is all that --stop does on a host.
func (h *hostRollout) stop(ctx context.Context) error {
	r := h.rollout
	if err := h.findOld(ctx, config.ContainerKeys{}); err != nil {
		return err
	}
	if !h.oldRuns() {
		return hosts.Skip(errors.New("no " + r.Name + " runs"))
	}
	if r.DryRun {
		h.noteRunning(RunningNone, "", h.old)
		return nil
	}
	h.Step("stop", "")
	began := time.Now()
	stopped, err := jobctl.StopOnHost(ctx, h.Host, h.conn, []job.Job{h.old}, time.Duration(r.StopTimeout))
	if err != nil {
		h.noteRunning(RunningUnknown, "", stopped...)
		return err
	}
	h.noteRunning(RunningNone, "", stopped...)
	if !h.old.Managed {
		if err := docker.DropRestartPolicy(ctx, h.Conn, h.old.Handle); err != nil {
			return err
		}
	}
	sample := timing.Sample{Run: 1, OK: true}
	sample.Stop = secondsSince(began)
	h.outcome.Samples = []timing.Sample{sample}
	return nil
}

func secondsSince(began time.Time) *float64 {
	return new(time.Since(began).Round(time.Millisecond).Seconds())
}
