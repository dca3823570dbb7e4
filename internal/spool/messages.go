package spool

import (
	"encoding/json"
	"path"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
)

// Command is the helper's dialogue on a spool. The client sends a Name, which makes the spool
// if need be, and then Orders. The helper answers each message with Replies.
const Command = "queue"

// A Name says whose batch a spool holds.
type Name struct {
	Login   string `json:"login"`
	Owner   string `json:"owner"`
	Project string `json:"project"`
	Batch   string `json:"batch"`
}

// Person returns the batch's owner.
func (n Name) Person() job.Person { return job.NewPerson(n.Login, n.Owner) }

// Key returns the name of the project's folder.
func (n Name) Key() string { return n.Person().Slug() + "/" + job.Slug(n.Project) }

// Path returns the spool's folder, below the login's folder of projects.
func (n Name) Path() string { return path.Join(n.Key(), "batches", job.Slug(n.Batch)) }

// ResultsDir returns the folder that holds the results of the spool in dir.
func ResultsDir(dir string) string {
	return path.Join(path.Dir(path.Dir(dir)), "outputs", "batch-"+path.Base(dir))
}

// CheckpointDir returns a task's FLEET_CHECKPOINT. It lies among the results, so that fetch and clean take it for one.
func CheckpointDir(results string, task *job.Task) string {
	return path.Join(results, string(task.Folder)+"."+task.Key+".checkpoint")
}

// Orders are carried out in the order of their fields, under the spool's lock. With none, the spool only reports.
type Orders struct {
	Code *Code `json:"code,omitempty"`
	// Protect names folders of the project that clean must leave for as long as tasks wait.
	Protect []string `json:"protect,omitempty"`
	// Settings must come before a session's first delivery.
	Settings     *Settings     `json:"settings,omitempty"`
	PlanLocation *PlanLocation `json:"plan_location,omitempty"`
	News         *News         `json:"news,omitempty"`
	// Resume lifts a pause, and lets a spool that was cancelled take tasks from its peers again.
	Resume bool `json:"resume,omitempty"`
	// Plan is added to the spool's plan. The first transfer for a task and Seq counts.
	Plan  []Transfer `json:"plan,omitempty"`
	Moves []Move     `json:"moves,omitempty"`
	// Cancel takes those of the entries that still wait off the queue.
	Cancel     []Entry    `json:"cancel,omitempty"`
	Deliveries []Delivery `json:"deliveries,omitempty"`
	// AwaitNews holds the report back for up to so long, until a record has changed. It counts as no order.
	AwaitNews time.Duration `json:"await_news,omitempty"`

	size int // about, in bytes
}

// A Delivery queues an entry, unless the spool has it in any state.
type Delivery struct {
	Entry Entry           `json:"entry"`
	Spec  json.RawMessage `json:"spec"` // of a job.Spec
}

// A Move hands an entry's task on, unless the entry has left the State that the client saw.
type Move struct {
	Entry Entry    `json:"entry"`
	State State    `json:"state"`
	Next  Transfer `json:"next"`
}

// Deliver adds a Delivery.
func (o *Orders) Deliver(entry Entry, spec job.Spec) error {
	text, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	o.Deliveries = append(o.Deliveries, Delivery{Entry: entry, Spec: text})
	o.size += len(text)
	return nil
}

// Move adds a Move.
func (o *Orders) Move(r *Record, next Transfer) {
	const moveSize = 200
	o.Moves = append(o.Moves, Move{Entry: r.Entry, State: r.State, Next: next})
	o.size += moveSize
}

// Empty reports whether there are none.
func (o *Orders) Empty() bool {
	lists := len(o.Protect) + len(o.Plan) + len(o.Cancel) + len(o.Deliveries) + len(o.Moves)
	return lists == 0 && o.Code == nil && o.Settings == nil && o.PlanLocation == nil && o.News == nil && !o.Resume
}

// Full reports whether more deliveries and moves would take a slow link too long.
func (o *Orders) Full() bool { return o.size > 256<<10 }

// Code is an upload that entries name by its ID.
type Code struct {
	ID string `json:"id"`
	// Stage has its frozen files. They and Image last until clean from then on.
	Stage job.Stage `json:"stage"`
	// InContainers says that its tasks need Docker. Image is what they run, or "" if a service names it.
	InContainers bool   `json:"in_containers,omitempty"`
	Image        string `json:"image,omitempty"`
	// Engine is the runtime of an engine that has Image in Docker's place, and ImageID what it knows the image by; else both are "".
	Engine  string `json:"engine,omitempty"`
	ImageID string `json:"image_id,omitempty"`
	// KeepInputs asks for a second copy, from which retries get back what an attempt in a shared folder has used up.
	KeepInputs bool `json:"keep_inputs,omitempty"`
	// Data are the folders that its files lead to.
	Data job.Data `json:"data,omitempty"`
}

// Settings apply to the tasks that start from now on.
type Settings struct {
	Host     string           `json:"host"`  // as the client calls it
	Needs    job.Needs        `json:"needs"` // of each task; Indexes are the cards that the batch may use
	Priority job.Priority     `json:"priority,omitempty"`
	Grace    time.Duration    `json:"grace,omitempty"`
	Slots    int              `json:"slots"` // the most tasks at a time
	Retries  int              `json:"retries"`
	Limits   gpuprobe.Limits  `json:"limits"`
	Probe    gpuprobe.Options `json:"probe"`
	Cleanup  job.Text         `json:"cleanup,omitempty"`
	// AutoShare is set if the host is to find out by itself how much of a card a task needs.
	AutoShare *AutoShare `json:"auto_share,omitempty"`
	// Peers are the spools with which this one exchanges waiting tasks while no client is there.
	Peers []Peer `json:"peers,omitempty"`
	// Generation changes when what the tasks have done so far no longer tells how the next ones will do.
	Generation string `json:"generation,omitempty"`
}

// A Peer is another spool of the batch, where a task would be described just as it is here.
type Peer struct {
	Location
	Inbox route.Place `json:"inbox"`
}

// InboxDir returns the folder in which other hosts leave letters for a spool. No other spool has that path, on any host.
func InboxDir(dir, id string) string { return path.Join(dir, "inbox-"+id) }

// An AutoShare bounds the share that follows from the tasks' peak of memory.
type AutoShare struct {
	LeastMiB int `json:"least_mib"`
	MostMiB  int `json:"most_mib"` // tasks that need more get whole cards
}

// SharingEnv returns the variables of a task that shares its cards, or may come to.
func (s Settings) SharingEnv() []string {
	needs := s.Needs
	if s.AutoShare != nil {
		needs.ShareMiB = s.AutoShare.LeastMiB
	}
	return needs.SharingEnv()
}

// ShareMiB returns what a task states once tasks have been seen to use peakMiB, which may be 0. With 0 it gets whole cards.
func (s Settings) ShareMiB(peakMiB int) int {
	if s.AutoShare == nil {
		return s.Needs.ShareMiB
	}
	const headroomPercent = 20
	share := max(peakMiB*(100+headroomPercent)/100, s.AutoShare.LeastMiB)
	if peakMiB == 0 || share > s.AutoShare.MostMiB {
		return 0
	}
	return share
}

// A Reply is one part of the helper's answer. The last has a Status or a Failure.
type Reply struct {
	About   *About            `json:"about,omitempty"`   // in the first answer only
	Plan    []Transfer        `json:"plan,omitempty"`    // the lines that are new
	Records map[Entry]string  `json:"records,omitempty"` // the text of those that may have changed
	Status  *Status           `json:"status,omitempty"`
	Failure *protocol.Failure `json:"failure,omitempty"`
}

// About is what a spool tells of itself once.
type About struct {
	ID           string        `json:"id"`                // "" if there is no spool
	Host         string        `json:"host"`              // LOGIN@HOSTNAME
	Address      string        `json:"address,omitempty"` // at which the client has reached the host
	Dir          string        `json:"dir"`
	PlanLocation *PlanLocation `json:"plan_location,omitempty"`
	CodeIDs      []string      `json:"code_ids,omitempty"` // whose files are still there
	// Unfit is why the host is to get no tasks, or nil.
	Unfit *protocol.Failure `json:"unfit,omitempty"`
}

// A Status is what a spool's worker and runners are doing.
type Status struct {
	Working   bool   `json:"working,omitempty"`   // the worker is there
	Waiting   string `json:"waiting,omitempty"`   // why it last left tasks waiting
	Trouble   string `json:"trouble,omitempty"`   // with the batch's cleanup or its news
	FullDisk  string `json:"full_disk,omitempty"` // a folder that tasks need and that has no room
	Computing bool   `json:"computing,omitempty"` // some task's command has not ended
	Paused    bool   `json:"paused,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`
	PeakMiB   int    `json:"peak_mib,omitempty"` // of the tasks here, with AutoShare
	// CannotNotify is why the host will fail to send the news that it owes.
	CannotNotify []string `json:"cannot_notify,omitempty"`
	// RulesChanged is the time of the host's hostrules.Path, in nanoseconds; 0 if it has none.
	RulesChanged int64 `json:"rules_changed,omitempty"`
}

// Reasons for which tasks wait.
const (
	WaitingForSlot   = "full"
	WaitingForGPU    = "no free GPU"
	WaitingForResume = "paused"
	WaitingForLock   = "another client holds the launch lock"
	// WaitingElsewhere is for a worker that has no tasks, and stays to take some from other hosts. list.sh knows its first words.
	WaitingElsewhere = "stands by for tasks that wait on other hosts"
	// WaitingForHost is followed by what keeps the host from starting a job.
	WaitingForHost = "the host cannot start a task: "
)

// WaitingForDisk returns the reason for which tasks wait while a folder has no room.
func WaitingForDisk(folder string) string { return "the disk that holds " + folder + " is full" }

// IsBlocked reports whether the host would start no task now, even on a card that is free.
func (s Status) IsBlocked() bool {
	return s.Waiting == WaitingForLock || strings.HasPrefix(s.Waiting, WaitingForHost)
}

// A Report is a whole answer.
type Report struct {
	Status
	Plan    []Transfer
	Records []*Record
}

// The files that fleet adds to a task's results.
const (
	LogName = "fleet.log"
	// SharedFolderNote names the folder that the task shared with others.
	SharedFolderNote = ".fleet-folder"
)
