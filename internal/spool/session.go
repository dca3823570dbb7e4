package spool

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed spool.sh
	library string
	//go:embed session.sh
	sessionScript string
	//go:embed worker.sh
	workerScript string
	//go:embed keeper.sh
	keeperScript string
	//go:embed edition.sh
	editionScript string
)

// answerTimeout is a little more than the host waits for the spool's lock.
const answerTimeout = time.Minute

// A Name says whose batch a spool holds.
type Name struct {
	Login   string `json:"login"`
	Owner   string `json:"owner"`
	Project string `json:"project"`
	Batch   string `json:"batch"`
}

// Key returns the name of the project's folder.
func (n Name) Key() string { return workspace.Key(job.NewPerson(n.Login, n.Owner), n.Project) }

func (n Name) path() string { return path.Join(n.Key(), "batches", job.Slug(n.Batch)) }

func script(spoolPath string, s sh.Script) sh.Script {
	s.Text = library + s.Text
	s.Vars = append(s.Vars, sh.Var{Name: "spool_path", Value: spoolPath})
	return s
}

// A Session is a client's line to a spool. Its methods are to be called one at a time.
type Session struct {
	About
	Name Name

	host     hostconn.Host
	dialogue *remote.Dialogue
	asked    int
	working  bool // as last reported
}

// Open returns all that a spool knows. Without create, one that is missing has no ID and takes no orders.
func Open(ctx context.Context, host hostconn.Host, name Name, create bool) (*Session, Report, error) {
	s := &Session{Name: name, host: host}
	starting, cancel := context.WithTimeoutCause(ctx, answerTimeout, silence)
	defer cancel()
	var err error
	s.dialogue, err = host.Converse(starting, host.Script(script(name.path(), sh.Script{
		Name: "spool", Text: bare.Library() + sessionScript, Vars: []sh.Var{sh.Flag("create", create)},
	})))
	if err != nil {
		return nil, Report{}, err
	}
	report, err := s.read(ctx, &s.About)
	if err != nil {
		s.Close()
		return nil, Report{}, err
	}
	return s, report, nil
}

var silence = &remote.UnreachableError{Err: &remote.TimeoutError{Script: "the batch's spool", After: answerTimeout}}

// Close leaves the spool to its worker.
func (s *Session) Close() { s.dialogue.Close() }

func (s *Session) read(ctx context.Context, about *About) (report Report, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(answerTimeout, func() { cancel(silence) })
	defer patience.Stop()
	for size := 0; size <= maxAnswer; {
		line, err := s.dialogue.ReadLine(ctx)
		if err != nil || line == "end" {
			return report, err
		}
		patience.Reset(answerTimeout)
		report.read(line, about)
		size += sizeOnceRead(line)
	}
	return Report{}, hint.With(errors.New("the spool's answer would take more than 2 GB of memory"), "start the batch again with --fresh, or split it")
}

const maxAnswer = 2_000_000_000

// sizeOnceRead is about how much memory a line takes in a Report.
func sizeOnceRead(line string) int {
	const record, listItem = 200, 24
	return record + len(line) + listItem*strings.Count(line, ",")
}

// Orders are carried out in turn, under the spool's lock.
type Orders struct{ text strings.Builder }

func (o *Orders) add(function string, args ...string) {
	o.text.WriteString(function + " " + sh.Quote(args...) + "\n")
}

// Empty reports whether there are none.
func (o *Orders) Empty() bool { return o.text.Len() == 0 }

// Full reports whether more would take a slow link too long.
func (o *Orders) Full() bool { return o.text.Len() > 256<<10 }

// Deliver queues an entry, unless the spool has it in any state. text is the task, as keeper.sh reads it.
func (o *Orders) Deliver(e Entry, text string) { o.add("deliver", e.String(), text) }

// Send issues the transfer for a record's next assignment, unless the record has changed.
func (o *Orders) Send(r *Record, t Transfer) {
	o.add("send", r.Entry.String(), string(r.State), t.To.Spool, t.Entry.String(), t.To.Host)
}

// Cancel takes those of entries that still wait off the queue.
func (o *Orders) Cancel(entries []Entry) {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.String()
	}
	o.add("cancel", names...)
}

// Deal adds transfers to the plan, which the report then has. The first for an assignment wins.
func (o *Orders) Deal(transfers []Transfer) {
	var lines strings.Builder
	for _, t := range transfers {
		lines.WriteString(t.String() + "\n")
	}
	o.add("deal", lines.String())
}

// SetPlanLocation tells the spool where the plan is.
func (o *Orders) SetPlanLocation(h PlanLocation) {
	o.add("put", "head", fmt.Sprintf("%d %s %s\n", h.Round, h.PlanHost.Spool, h.PlanHost.Host))
}

// Settings apply to the tasks that start from now on.
type Settings struct {
	Host         string // as the client calls it
	Cards        string // the UUIDs of those that may be used, with spaces
	GPUs, PerGPU int
	Most         int // tasks at a time
	Retries      int
	CPU, Memory  int // limits, in per cent
	Cleanup      string
}

// Configure changes the settings.
func (o *Orders) Configure(s Settings) {
	o.add("put", "settings", fmt.Sprintf("host_alias=%s cards=%s gpus=%d per_gpu=%d most=%d retries=%d cpu_limit=%d memory_limit=%d cleanup=%s\n",
		sh.Quote(s.Host), sh.Quote(s.Cards), s.GPUs, s.PerGPU, s.Most, s.Retries, s.CPU, s.Memory, sh.Quote(s.Cleanup)))
}

// Install writes the program of workers and keepers. tools defines the
// functions that judge cards and start containers.
func (s *Session) Install(o *Orders, tools sh.Script) {
	tools.Text += bare.Library() + workspace.TaskLibrary + workerScript + keeperScript
	tools.Vars = append(slices.Clone(tools.Vars), sh.Var{Name: "owner", Value: s.Name.Owner})
	o.add("put", "program", "role=$1 role_entry=${2-} role_indexes=${3-} role_uuids=${4-} env_resets_signals=${5-} fleet_login="+sh.Quote(s.Name.Login)+"\n"+s.host.Script(script(s.Name.path(), tools)).Source())
	about, _ := json.Marshal(s.Name) // strings always encode
	o.add("put", "about", string(about)+"\n")
}

// Ask carries out orders, makes sure that there is a worker if there is work, and reports.
func (s *Session) Ask(ctx context.Context, o *Orders) (Report, error) {
	// Now and then all, in case a file server's clock is behind.
	scope := "new"
	if s.asked++; s.asked%40 == 0 {
		scope = "all"
	}
	orders := o.text.String()
	// A worker that is woken looks at the cards, and a mere question is no reason to.
	if orders != "" || !s.working {
		orders += "finish_sending\nrevive\n"
	}
	s.dialogue.Send(orders + "report " + scope)
	report, err := s.read(ctx, new(About))
	s.working = report.Working
	return report, err
}

// AddEdition makes the files that stage has frozen a code ID. With containers,
// image is what they run, or "" if a service names it.
func (s *Session) AddEdition(ctx context.Context, stage *workspace.Stage, codeID string, containers bool, image string) error {
	_, err := s.host.Run(ctx, stage.Script(script(s.Name.path(), sh.Script{
		Name: "edition", Text: workspace.TaskLibrary + editionScript, Timeout: 10 * time.Minute, Vars: []sh.Var{
			{Name: "edition", Value: codeID}, {Name: "frozen", Value: stage.FrozenDir()},
			{Name: "image", Value: image}, sh.Flag("in_containers", containers),
		},
	})))
	return err
}

// Protect keeps clean from a folder of the project for as long as tasks wait.
func (o *Orders) Protect(folder string) { o.add("protect", folder) }

// Stop empties the queue, and ends the tasks that run.
func (s *Session) Stop(ctx context.Context, grace time.Duration) error {
	return stop(ctx, s.host, s.Name.path(), grace)
}
