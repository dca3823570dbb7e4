package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/workspace"
)

// A cluster is a batch on Slurm. Its one site is the login node, which has no spool.
type cluster struct {
	*batch
	login *site
	about slurm.Cluster
	key   string // of the project's folder

	submissions map[int]slurm.Standing
	latest      map[string]slurm.TaskStanding // by the tasks' ids
	attempts    map[string]int
	records     map[string]slurm.Record // of each job's submission

	unsent  []*task          // that this client is still to submit
	stage   *workspace.Stage // with their code, once it is frozen
	scripts []string
}

// clusterAnchor begins the spool's id in the head of a batch that is on a cluster.
const clusterAnchor = "slurm-"

func (b *batch) newCluster() *cluster {
	return &cluster{batch: b, login: b.sites[0], submissions: map[int]slurm.Standing{}}
}

func (c *cluster) run(ctx context.Context, recipes []*recipe) (*Outcome, error) {
	defer c.closeStage(ctx)
	err := c.open(ctx, recipes)
	if err == nil && (c.Cancel || c.Fresh) && !c.DryRun {
		err = c.stop(ctx, func(t slurm.TaskStanding) bool { return !t.State.Ended() })
	}
	if err == nil && !c.Status && !c.Cancel {
		err = c.submit(ctx)
	}
	if hint.IsUsage(err) {
		return nil, err
	}
	if c.login.step(""); err == nil && c.submits() && !c.Detach {
		err = c.follow(ctx)
	}
	return c.outcome(err), nil
}

func (c *cluster) connect(ctx context.Context) error {
	s := c.login
	s.step("connect")
	conn, err := c.pool.Dial(ctx, s.target)
	if err != nil {
		return err
	}
	s.host = c.pool.HostOf(conn)
	if c.about, err = slurm.Describe(ctx, s.host); err != nil {
		return err
	}
	person := job.NewPerson(c.about.Login, c.config.Owner)
	s.host.Cluster, c.user, c.key = c.about.Name, person.Owner, workspace.Key(person, c.config.Project)
	return s.checkOrigin(ctx)
}

// open learns what the cluster has of the batch, and which tasks there are.
func (c *cluster) open(ctx context.Context, recipes []*recipe) error {
	head, err := c.home.head()
	if err != nil {
		return err
	} else if head != nil {
		c.head = *head
	}
	if err = c.connect(ctx); err == nil {
		err = c.look(ctx)
	}
	if err == nil {
		var versions []string
		for _, record := range c.records {
			versions = append(versions, record.Code)
		}
		err = c.checkIsOwn(head, versions)
	}
	if err == nil {
		err = c.chooseRound(head)
	}
	if err == nil && c.file.EachRemote != "" {
		if c.login.folders, err = c.login.listFolders(ctx); err == nil {
			recipes, err = c.expandRemote(c.login.folders)
		}
		if err == nil {
			err = c.freeze()
		}
	}
	c.adopt(recipes)
	return err
}

func (c *cluster) chooseRound(atHome *spool.Head) (err error) {
	anchor := spool.Place{Spool: clusterAnchor + c.about.Name, Host: c.login.target.Name}
	if atHome != nil && atHome.Anchor.Spool != anchor.Spool && !c.Fresh {
		return c.elsewhere(atHome.Anchor)
	}
	for _, s := range c.submissions {
		c.head.Round = max(c.head.Round, s.Round)
	}
	if c.head.Anchor = anchor; c.Fresh {
		c.head.Round++
	}
	return nil
}

// elsewhere refuses to run a batch in a second place, which could not know what the first has run.
func (b *batch) elsewhere(anchor spool.Place) error {
	return hint.Usage(fmt.Errorf("the batch %s is on %s", b.file.Name, anchor.Host),
		"begin with 'fleet on %s' to follow it; to move it, --cancel it there and start it here with --fresh", anchor.Host)
}

// look reads the queue, once for all tasks.
func (c *cluster) look(ctx context.Context) error {
	var settled []string
	for _, s := range c.submissions {
		if !slices.ContainsFunc(s.Tasks, func(t slurm.TaskStanding) bool { return !t.State.Ended() || t.InQueue }) && !s.Abandoned {
			settled = append(settled, s.Path)
		}
	}
	listed, err := slurm.List(ctx, c.login.host, slurm.BatchGroup(c.key, c.file.Name), settled)
	for _, s := range listed {
		c.submissions[s.Number] = s
	}
	c.latest, c.attempts, c.records = map[string]slurm.TaskStanding{}, map[string]int{}, map[string]slurm.Record{}
	for _, number := range slices.Sorted(maps.Keys(c.submissions)) {
		for _, t := range c.submissions[number].Tasks {
			c.latest[t.Key], c.records[t.ID] = t, c.submissions[number].Record
			c.attempts[t.Key] += t.Attempts
		}
	}
	return err
}

func (c *cluster) stop(ctx context.Context, wanted func(slurm.TaskStanding) bool) error {
	var jobs []job.Job
	for _, t := range c.latest {
		if wanted(t) {
			jobs = append(jobs, t.Job)
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	c.login.step("stop")
	return cmp.Or(slurm.Runner{}.Stop(ctx, c.login.host, jobs, stopGrace), c.look(ctx))
}
