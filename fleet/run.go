package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/oldlaunch"
)

// ErrOutranked is why Run skips a host that had room.
var ErrOutranked = errors.New("another host ranks higher")

// Run starts one job on the best host, and returns without waiting for it. A usage
// error comes with no results. Otherwise every host has one, at most one has a
// job, and the error may wrap ErrNoFreeGPU. With Nodes, so many hosts have one of
// its ranks each; after an error none runs, as far as can be known. On a
// Slurm login node the job is submitted, and may wait.
func (f *Fleet) Run(ctx context.Context, options RunOptions) ([]Result[[]Job], error) {
	r, err := f.newRun(options)
	if err != nil {
		return nil, err
	}
	if r.scheduler != nil {
		results := hosts.Each(ctx, f.pool, func(h *hosts.Host, conn hostconn.Host) ([]Job, error) { return r.submit(ctx, h, conn) })
		if hint.IsUsage(results[0].Err) {
			return nil, results[0].Err
		}
		return results, nil
	}
	try := r.tryBest
	if r.Nodes > 0 {
		try = r.tryTogether
	}
	r.survey = hosts.NewSurvey(f.pool, func(i int, snapshot gpuprobe.Snapshot, err error) { r.noteLook(ctx, i, snapshot, err) })
	defer r.survey.Close()
	for attempt := 1; ; attempt++ {
		r.look(ctx)
		retry := try(ctx)
		again := retry && attempt < maxAttempts || r.Wait && !r.DryRun && r.mayYetFit()
		if r.over || !again {
			break
		}
		for i, h := range f.pool.Hosts {
			if result := r.results[i]; !retry && result.Status == Skipped {
				h.Step("wait", result.Err.Error())
			}
		}
		if !awaitNextTry(ctx, retry) {
			break
		}
	}
	r.hearStragglers()
	return r.results, cmp.Or(r.failure, r.shortage())
}

type run struct {
	RunOptions
	fleet     *Fleet
	workload  workload
	scheduler backend.Scheduler // nil for hosts with cards of their own

	survey  *hosts.Survey[gpuprobe.Snapshot]
	looks   []Result[gpuprobe.Snapshot]
	results []Result[[]Job]
	over    bool // the job was told to start, or cannot be

	// With Nodes:
	master  masterChoice
	port    int   // MASTER_PORT, until it is found taken
	failure error // why the ranks could not all start
}

// look probes the hosts, but not again one that never answered: it may have refused the login.
func (r *run) look(ctx context.Context) {
	var places []int
	for i, last := range r.looks {
		if last.Err == nil || last.Value.Login != "" {
			places = append(places, i)
			r.looks[i] = Result[gpuprobe.Snapshot]{Host: r.fleet.pool.Hosts[i].Target.Name, Status: Skipped, Err: hosts.ErrLate, Value: last.Value}
		}
	}
	r.survey.Ask(ctx, places, func(ctx context.Context, _ int, h *hosts.Host) (gpuprobe.Snapshot, error) {
		return h.ConnectAndProbe(ctx, r.Probe)
	})
	r.survey.Await(r.hasChoice)
}

func (r *run) noteLook(ctx context.Context, i int, snapshot gpuprobe.Snapshot, err error) {
	if err != nil {
		snapshot = r.looks[i].Value
	} else if r.workload.needsDocker() && snapshot.Docker != nil {
		err = hosts.Skip(snapshot.Docker)
	}
	r.looks[i] = hosts.ResultOf(ctx, r.fleet.pool.Hosts[i], snapshot, err)
}

// openHosts returns the places of the hosts that have room, and whose launch lock was not found held.
func (r *run) openHosts() (places []int) {
	for i, look := range r.looks {
		if look.Err != nil || r.fleet.pool.Hosts[i].WasLocked {
			continue
		}
		if r.GPUs.Shortfall(look.Value.GPUs) == "" && look.Value.Overloaded(r.fleet.pool.Config.Limits.Load()) == "" {
			places = append(places, i)
		}
	}
	return places
}

// hasChoice reports whether the job can be placed without the hosts that have yet to answer.
func (r *run) hasChoice() bool {
	awaitsMaster := r.master.address != "" && r.survey.IsPending(0)
	return len(r.openHosts()) >= max(r.Nodes, 1) && !awaitsMaster
}

// hasAlternative reports whether another host might take the place of one that is chosen.
func (r *run) hasAlternative() bool {
	return len(r.openHosts()) > max(r.Nodes, 1) || r.survey.HasStragglers()
}

// hearStragglers gives the hosts that were passed over their true results.
func (r *run) hearStragglers() {
	late := r.survey.Pending()
	if r.SkipStragglers && r.over {
		for _, i := range late {
			r.results[i].Warnings = []string{hosts.ErrLate.Error()}
		}
		return
	}
	r.survey.AwaitAll()
	for _, i := range late {
		look := r.looks[i]
		if look.Err != nil {
			r.results[i].Status, r.results[i].Err = look.Status, look.Err
		}
		r.results[i].Warnings = look.Warnings
	}
}

// leaveOut takes a host out of the run. One with a full disk is idle, so it would rank first for ever.
func (r *run) leaveOut(i int) {
	result := r.results[i]
	r.looks[i] = Result[gpuprobe.Snapshot]{Host: result.Host, Status: result.Status, Err: result.Err}
}

// rankHosts gives every host the result that it has if it is passed over.
func (r *run) rankHosts() (standings []gpuprobe.Standing, retry bool) {
	standings = r.fleet.Rank(r.looks, r.GPUs)
	for i, look := range r.looks {
		h := r.fleet.pool.Hosts[i]
		if h.WasLocked && standings[i].Rank > 0 {
			standings[i].Rank += len(standings) // behind all others
		}
		result := Result[[]Job]{Host: look.Host, Status: look.Status, Err: look.Err, Warnings: look.Warnings}
		if h.WasLocked {
			result.Warnings = append(slices.Clone(look.Warnings), hosts.LockWarning)
		}
		if look.Err == nil {
			if result.Status, result.Err = Skipped, ErrOutranked; standings[i].Reason != "" {
				result.Err = errors.New(standings[i].Reason)
			}
			// CPU load is read over a tenth of a second, so one reading is not final.
			retry = retry || r.GPUs.Shortfall(look.Value.GPUs) == "" && !r.Wait
		}
		r.results[i] = result
	}
	return standings, retry
}

// tryBest starts the job on the best host. retry tells that another look may soon do better.
func (r *run) tryBest(ctx context.Context) (retry bool) {
	standings, retry := r.rankHosts()
	best := -1
	for i, standing := range standings {
		if standing.Rank > 0 && (best < 0 || standing.Rank < standings[best].Rank) {
			best = i
		}
	}
	if best < 0 {
		return retry
	}
	h := r.fleet.pool.Hosts[best]
	jobs, err := r.startOn(ctx, h, r.looks[best].Value)
	if len(jobs) == 0 {
		err = h.ExplainDisk(ctx, err)
	}
	h.Step("", "")
	h.Warn(r.looks[best].Warnings...)
	r.results[best] = hosts.ResultOf(ctx, h, jobs, err)
	if len(jobs) == 0 && ctx.Err() == nil && hosts.IsHostFault(err) {
		if !h.YieldsToLock(err) {
			r.leaveOut(best)
		}
		r.survey.Await(r.hasChoice)
		return r.tryBest(ctx)
	}
	r.over = r.results[best].Status != Skipped
	return true
}

func (r *run) placeAs(id, name string, snapshot gpuprobe.Snapshot) (placement, error) {
	if why := r.GPUs.Shortfall(snapshot.GPUs); why != "" {
		return placement{}, hosts.Skip(errors.New(why))
	}
	p := placed(oldlaunch.Job{ID: id, Name: name, GPUs: append(r.GPUs.Groups(snapshot.GPUs), nil)[0]})
	if p.Name == "" {
		p.Name = jobName([]string{r.person(snapshot).Owner, r.service(), r.program()}, p.GPUs, snapshot.NameTaken)
	} else if snapshot.NameTaken(p.Name) {
		return p, hint.With(fmt.Errorf("a job called %s is running there", p.Name), "choose another --name")
	}
	return p, nil
}

func (r *run) person(snapshot gpuprobe.Snapshot) job.Person {
	return job.NewPerson(snapshot.Login, r.fleet.pool.Config.Owner)
}

func (r *run) service() string { return cmp.Or(r.Service, "run") }

func (r *run) describe(p placement, person job.Person) Job {
	return Job{
		ID: p.ID, Name: p.Name, Kind: r.workload.kind(), User: person.Owner, Mine: true, Managed: true, Project: r.fleet.pool.Config.Project,
		Service: r.service(), Script: r.program(), State: JobPending, GPUs: p.GPUs, GPUUUIDs: p.GPUUUIDs, Node: p.Node,
	}
}

func (r *run) startOn(ctx context.Context, h *hosts.Host, snapshot gpuprobe.Snapshot) ([]Job, error) {
	person := r.person(snapshot)
	p, err := r.placeAs(job.NewID(), r.Name, snapshot)
	if err != nil {
		return nil, err
	} else if r.DryRun {
		return []Job{r.describe(p, person)}, nil
	}
	conn, err := h.Connect(ctx)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	ready, err := r.workload.prepare(ctx, h, conn, person)
	if ready.close != nil {
		defer func() {
			ctx, cancel := hosts.CleanupContext(ctx)
			defer cancel()
			ready.close(ctx)
		}()
	}
	if err != nil {
		return nil, err
	}
	h.Step("start", "")
	h.LimitLockWait(r.hasAlternative(), time.Since(began))
	launch, err := oldlaunch.Reserve(ctx, conn.Conn, h.ProbeOptions(r.Probe), func(fresh gpuprobe.Snapshot) (_ []oldlaunch.Job, err error) {
		if p, err = r.placeAs(job.NewID(), r.Name, fresh); err != nil {
			return nil, err
		}
		script, err := ready.script(p)
		return []oldlaunch.Job{{ID: p.ID, Name: p.Name, User: person.Owner, GPUs: p.cards, Script: script}}, err
	})
	if err != nil {
		return nil, err
	}

	starting, cancel := hosts.CleanupContext(ctx)
	defer cancel()
	return startReserved(starting, h, launch, r.describe(p, person), ready)
}

// startReserved lets a launch of j go. It returns no job if j is known not to have started.
func startReserved(ctx context.Context, h *hosts.Host, launch *oldlaunch.Launch, j Job, ready prepared) ([]Job, error) {
	outcomes, err := launch.Start(ctx)
	switch outcome := outcomes[0]; outcome.Word {
	case "failed":
		return nil, ready.explain(outcome.Text)
	case "started":
		head, _, _ := strings.Cut(outcome.Text, "\n")
		fields := append(strings.Fields(head), "", "")
		j.Handle, j.Name, j.State, j.Started = fields[0], cmp.Or(fields[1], j.Name), JobRunning, time.Now()
		h.Warn(warningsOfStart(head)...)
	default:
		j.State = JobUnknown
	}
	return []Job{j}, err
}

func (r *run) mayYetFit() bool {
	fits := func(look Result[gpuprobe.Snapshot]) bool {
		return look.Value.Login != "" && look.Status != Skipped && r.GPUs.FitsWhenIdle(look.Value.GPUs)
	}
	return len(filter(r.looks, fits)) >= max(r.Nodes, 1) && (r.master.address == "" || fits(r.looks[0]))
}

func (r *run) shortage() error {
	if r.over || !slices.ContainsFunc(r.results, func(result Result[[]Job]) bool { return result.Status == Skipped }) {
		return nil
	}
	if i := slices.IndexFunc(r.looks, func(look Result[gpuprobe.Snapshot]) bool { return look.Status == Skipped && look.Value.Docker != nil }); i >= 0 &&
		!slices.ContainsFunc(r.looks, func(look Result[gpuprobe.Snapshot]) bool { return look.Err == nil }) {
		return hint.With(errors.New("no host can start a container"), "%s", hint.Of(r.looks[i].Value.Docker))
	}
	next := "add --wait to start when a host has room; [limits] in fleet.toml sets the loads that count as too high"
	if !r.mayYetFit() {
		next = "these hosts would not do even if idle; ask for less, or for no card with --no-gpu"
	}
	lack := "no host has room for the job"
	if r.Nodes > 1 {
		lack = fmt.Sprintf("the job needs room on %d hosts at once", r.Nodes)
	}
	return hint.With(fmt.Errorf("%w: %s", ErrNoFreeGPU, lack), "%s", next)
}
