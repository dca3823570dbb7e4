package bare

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
)

//go:embed list.sh
var listScript string

// An entry is what the host has on one job.
type entry struct {
	record                *job.Record
	cards                 []string // a line of indexes, then one of UUIDs
	started, exit         []string
	containers            []string // of Podman
	live                  bool
	grace                 string // that stop gave it; "" if it was not stopped
	timedOut, outOfMemory bool
	yielded, outgrown     bool
	strayed, idle         bool
	waits                 bool     // a supervisor may yet start it
	waiting               []string // that supervisor, and why it waits
	note                  string   // why it never started
	attempt               int      // that runs or is next, if it is not the first
	listed                bool     // it was there before the claims were read
	foreign               job.Job  // as its claim tells, for another login's
	foreignIsAProcess     bool
}

// ListScript implements hostconn.Manager.
func (Manager) ListScript() (name, text string) { return "list jobs", listScript }

// ReadList implements hostconn.Manager. Of other logins it shows the running jobs.
func (Manager) ReadList(host hostconn.Host, out []byte, err error) ([]job.Job, error) {
	if err != nil {
		return nil, err
	}
	login, entries := parseList(string(out))
	me := job.NewPerson(login, host.Owner)
	var jobs []job.Job
	for id, e := range entries {
		switch {
		case e.record != nil && e.isShownAsContainer():
		case e.record != nil && e.listed:
			jobs = append(jobs, e.describe(id, me))
		case e.foreignIsAProcess:
			e.foreign.ID = id
			e.foreign.Handle = foreignPrefix + id
			e.foreign.Kind = job.KindProcess
			e.foreign.State = job.Running
			jobs = append(jobs, e.foreign)
		}
	}
	return job.WithDistinctNames(jobs), nil
}

func parseList(text string) (login string, entries map[string]*entry) {
	entries = map[string]*entry{}
	get := func(id string) *entry {
		if entries[id] == nil {
			entries[id] = new(entry)
		}
		return entries[id]
	}
	claimed := new(entry)
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, " ")
		file, isFile := strings.CutPrefix(line, "./")
		switch {
		case isFile:
			id, rest, _ := strings.Cut(file, "/")
			name, content, _ := strings.Cut(rest, ":")
			get(id).readFile(name, content)
		case key == "job":
			get(value).listed = true
		case key == "waits":
			get(value).waits = true
		case key == "login":
			login = value
		case key == "live":
			claimed = get(value)
			claimed.live = true
		case key == "claim":
			claimed.readClaim(value)
		}
	}
	return login, entries
}

func (e *entry) readFile(name, line string) {
	switch name {
	case "record":
		if record := new(job.Record); json.Unmarshal([]byte(line), record) == nil {
			e.record = record
		}
	case "cards":
		e.cards = append(e.cards, line)
	case "containers":
		id, _, _ := strings.Cut(line, " ")
		e.containers = append(e.containers, id)
	case "started":
		e.started = strings.Fields(line)
	case "exit":
		e.exit = strings.Fields(line)
	case "exit.new": // its own note, which stands if its supervisor has died
		if len(e.exit) == 0 {
			e.exit = strings.Fields(line)
		}
	case "stopped":
		e.grace = line
	case "timed-out":
		e.timedOut = true
	case "yielded":
		e.yielded = true
	case "outgrown":
		e.outgrown = true
	case "strayed":
		e.strayed = true
	case "idle":
		e.idle = true
	case "waiting":
		e.waiting = append(e.waiting, line)
	case "attempt":
		e.attempt = job.Number(line)
	case "note":
		e.note = line
	case "out-of-memory":
		e.outOfMemory = true
	}
}

func (e *entry) readClaim(line string) {
	key, value, _ := strings.Cut(line, " ")
	switch key {
	case "name":
		e.foreign.Name = value
	case "user":
		e.foreign.User = value
	case "since":
		e.foreign.Started = job.UnixTime(value)
	case "gpu":
		e.foreign.GPUUUIDs = append(e.foreign.GPUUUIDs, value)
	case "session":
		e.foreignIsAProcess = true
	}
}

func (e *entry) kind() string {
	if e.record.Spec == nil {
		return job.KindProcess
	}
	return e.record.Spec.Kind()
}

func (e *entry) reasonToWait() string {
	if len(e.waiting) < 2 {
		return ""
	}
	return e.waiting[1]
}

// isShownAsContainer reports whether the job has got its container, and has no supervisor left that could give it another.
func (e *entry) isShownAsContainer() bool {
	hasStarted := len(e.waiting) > 0 && e.reasonToWait() == ""
	return e.kind() == job.KindContainer && hasStarted && !e.waits
}

func (e *entry) describe(id string, me job.Person) job.Job {
	r := e.record
	j := job.Job{
		ID: id, Handle: id, Name: r.Name, Kind: job.KindProcess, User: r.Owner, Mine: r.Owner == me.Owner, Managed: true,
		Project: r.Project, Service: r.Service, Script: r.Script, Folders: r.Folders, Created: r.Created, Started: timeAt(e.started, 0),
		Node: r.Node, Attempt: e.attempt,
	}
	if len(e.cards) == 2 && e.cards[1] != "" {
		j.GPUs, j.GPUUUIDs = job.SplitIndexes(e.cards[0]), strings.Split(e.cards[1], ",")
	}
	if e.kind() == job.KindContainer {
		j.WillRunAs = e.kind()
	} else if spec := r.Spec; spec != nil && spec.Container != nil {
		j.Engine, j.Image = spec.Runtime, cmp.Or(spec.Container.ImageName, spec.Container.Image)
		j.Volumes, j.PodmanContainers = spec.Container.Mounts(), e.containers
	}
	switch {
	case e.live && j.WillRunAs == "":
		j.State = job.Running
		return j
	case e.live || e.waits:
		j.State = job.Pending
		j.WillRunAs = e.kind()
		j.Note = e.reasonToWait()
		if r.Spec != nil {
			j.Queues = r.Spec.Queued.Queues()
		}
		return j
	}
	// Without an exit code it was lost, as in a reboot.
	exit := job.Exit{Lost: len(e.exit) == 0, Stopped: e.grace != "" || e.idle, Idle: e.idle, OutOfMemory: e.outOfMemory}
	exit.Yielded, exit.Outgrown, exit.Strayed = e.yielded, e.outgrown, e.strayed
	if !exit.Lost {
		exit.Code = job.Number(e.exit[0])
		if e.timedOut {
			exit.Code = job.TimedOutCode
		}
		j.ExitCode = &exit.Code
	}
	j.State, j.Ended = exit.State(), timeAt(e.exit, 1)
	if e.grace != "0" { // kill does not ask
		j.Note = exit.Reason()
	}
	if exit.Lost && !exit.Stopped && e.reasonToWait() != "" {
		j.Note = "lost while it waited: its host restarted, or its supervisor was killed"
	}
	j.Note = cmp.Or(e.note, j.Note)
	return j
}

func timeAt(fields []string, i int) time.Time {
	if i < len(fields) {
		if seconds, err := strconv.ParseInt(fields[i], 10, 64); err == nil {
			return time.Unix(seconds, 0)
		}
	}
	return time.Time{}
}
