package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/shellglob"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/spool/client"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// A batchHost is one host's part in a batch. One goroutine serves it, beside its
// preparation, and they change its fields only under the batch's lock.
type batchHost struct {
	batch  *batch
	target remote.Target
	wanted bool // it is in the set, and not only named by a transfer

	host       hostconn.Host
	isOwn      bool            // its project is known to have come from this folder
	session    *client.Session // nil while it is down
	spoolID    string          // the last that was seen
	err        error           // why it is down
	downAt     time.Time       // zero unless it was up before
	unfit      error           // why it gets no tasks although it is up
	lackOfData error
	unfetched  error
	unreadable error // why some task's results came only in part
	warnings   []string

	codeIDs    map[string]bool
	deployment *compose.Deployment
	folders    map[string]bool // of each_remote
	env        []string        // the values of .env here

	asPeer    spool.Peer
	peerGroup string // the same for hosts that may exchange tasks; "" if it is to have no peers

	newsPlace route.Place
	sentNews  *spool.News // the batch's order, as this session has last passed it on

	snapshot gpuprobe.Snapshot
	probedAt time.Time
	room     room
	isStale  bool         // the host's rules or its tasks' peak have changed since the probe
	status   spool.Status // the latest

	settings     spool.Settings
	sentSettings *spool.Settings // by this session
	isSetUp      bool            // this session's orders so far have been carried out
	withdrew     bool
	mustResume   bool
	tally        tally
	heard        wakeup // of tasks

	hostFaults
	preparation *preparation // nil unless one is under way
	joinedAt    time.Time    // when it last became ready for tasks, behind the others
	asking      sync.Mutex   // a preparation asks too
}

// A tally counts a host's part of the ledger.
type tally struct {
	waiting, running, done int
	failed                 int            // tasks, not attempts
	cards                  map[string]int // how many tasks run on each, by UUID
}

func (s *batchHost) location() spool.Location {
	return spool.Location{Spool: s.spoolID, Host: s.target.Name}
}

// probeOptions needs the batch's lock.
func (s *batchHost) probeOptions() gpuprobe.Options {
	options := s.batch.config.ProbeOptions(s.target)
	options.Timeout = s.batch.pool.Options.SSH.Timeout
	options.AllowGPUs = nil // updateSettings heeds allow_gpus, as it changes
	return options
}

// connect dials by h, probes the host, and learns all that its spool knows.
func (s *batchHost) connect(ctx context.Context, h *hosts.Host) error {
	b := s.batch
	var scheduler string // a login node can only have joined by an edit of fleet.toml
	b.change(func() {
		scheduler = hosts.NewBackend(b.config, b.config.HostConfigs()(s.target)).Capabilities().Scheduler
	})
	if scheduler != "" {
		return errors.New("it is a " + scheduler + " login node, which takes a batch only alone")
	}
	conn, err := h.Dial(ctx)
	if err != nil {
		return err
	}
	h.Conn = nil // it outlasts the fan-out
	b.change(func() { s.host = b.pool.HostOf(conn) })
	workspace.ExpectOrigin(s.host)
	if b.submits() {
		client.Expect(s.host)
	}
	if b.submits() && len(b.pool.Hosts) == 1 {
		workspace.Expect(s.host)
	}
	if err := s.probe(ctx); err != nil {
		return err
	}
	if err := s.checkOrigin(ctx); err != nil {
		return err
	}
	if err := s.fillInEnv(ctx); err != nil {
		return err
	}
	folders, err := s.listFolders(ctx)
	if err != nil {
		return err
	}
	lackOfData, err := s.checkData(ctx)
	if err != nil {
		return err
	}
	open := client.Look
	if b.submits() {
		open = client.Open
	}
	person := job.NewPerson(s.snapshot.Login, b.pool.Config.Owner)
	name := spool.Name{Login: person.Login, Owner: person.Owner, Project: b.pool.Config.Project, Batch: b.file.Name}
	session, report, err := open(ctx, s.host, name)
	if err != nil {
		return disk.Explain(ctx, s.host, err)
	}
	b.change(func() {
		s.folders, s.lackOfData = folders, lackOfData
		err = s.adopt(session, report)
	})
	return err
}

// adopt makes the host one that is up. It needs the batch's lock.
func (s *batchHost) adopt(session *client.Session, report spool.Report) error {
	isTwin := func(other *batchHost) bool { return other != s && other.spoolID == session.ID }
	if session.ID != "" && slices.ContainsFunc(s.batch.batchHosts, isTwin) {
		session.Close()
		return errTwin
	}
	isLateJoiner := s.spoolID == "" && s.batch.following.Load()
	s.session = session
	s.spoolID = session.ID
	s.err = nil
	s.sentSettings, s.isSetUp = nil, false
	s.notePeer()
	s.noteNewsPlace()
	s.warnings = slices.Clone(s.snapshot.Warnings)
	if s.lackOfData != nil {
		s.warn("it gets no tasks, since it " + s.lackOfData.Error())
	}
	s.codeIDs = map[string]bool{}
	for _, id := range session.CodeIDs {
		s.codeIDs[id] = true
	}
	s.unfit = cmp.Or(s.lackOfData, session.Unfit.Err())
	s.noDocker = nil
	if file := s.batch.file; s.unfit == nil && file.inContainers() && s.wanted && len(s.snapshot.GPUs) >= file.request.Count {
		s.unfit, s.noDocker = s.snapshot.Docker, s.snapshot.Docker
	}
	s.absorb(report)
	if isLateJoiner && !s.batch.wasPaused {
		s.planResume()
	}
	return nil
}

var errTwin = errors.New("it is another name for a host of this batch")

// drop closes the connection. The host goes on by itself.
func (s *batchHost) drop(cause error) {
	s.abortPreparation()
	var conn *remote.Conn
	s.batch.change(func() {
		if s.session != nil {
			s.session.Close()
			s.downAt = time.Now()
		}
		conn, s.host.Conn = s.host.Conn, nil
		s.session, s.err = nil, cause
	})
	if conn != nil {
		_ = conn.Close() // fails only if it is dead already
	}
}

func (s *batchHost) probe(ctx context.Context) error {
	var options gpuprobe.Options
	s.batch.change(func() { options = s.probeOptions() })
	snapshot, err := gpuprobe.Probe(ctx, s.host.Conn, options)
	if err == nil && snapshot.Docker != nil && s.batch.file.inContainers() {
		snapshot.Docker = engine.CheckWithoutDocker(ctx, s.host, snapshot.Docker, s.batch.file.Image != "")
	}
	if err == nil {
		s.batch.change(func() {
			s.snapshot = snapshot
			s.probedAt = time.Now()
			s.isStale = false
			s.room = s.estimateRoom()
		})
	}
	return err
}

func (s *batchHost) listFolders(ctx context.Context) (map[string]bool, error) {
	pattern := s.batch.file.EachRemote
	if pattern == "" {
		return nil, nil
	}
	glob := shellglob.Word(strings.TrimSuffix(pattern, "/"))
	if !strings.HasPrefix(pattern, "/") {
		glob = `"$HOME"/` + shellglob.Word(strings.TrimSuffix(strings.TrimPrefix(pattern, "~/"), "/"))
	}
	out, err := s.host.Run(ctx, sh.Script{
		Name: "each_remote", Vars: []sh.Var{{Name: "glob", Value: glob}},
		Text: `eval "set -- $glob"; for dir; do [ ! -d "$dir" ] || printf '%s\0' "$dir"; done`,
	})
	folders := map[string]bool{}
	for dir := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		folders[dir] = true
	}
	return folders, err
}

// absorb needs the batch's lock.
func (s *batchHost) absorb(report spool.Report) {
	if s.batch.ledger.absorb(s.location(), report) {
		s.batch.news++
		s.heard.wake()
	}
	s.isStale = s.isStale || s.sentSettings != nil && report.RulesChanged != s.status.RulesChanged || report.PeakMiB != s.status.PeakMiB
	s.status = report.Status
	s.noteFaults()
	s.batch.count()
}

func (s *batchHost) ask(ctx context.Context, orders *spool.Orders) error {
	s.asking.Lock()
	defer s.asking.Unlock()
	report, err := s.session.Ask(ctx, orders)
	if err == nil {
		s.batch.change(func() {
			s.mustResume = s.mustResume && !orders.Resume
			s.absorb(report)
		})
	}
	return err
}

// has reports whether tasks of that code ID can be delivered here.
func (s *batchHost) has(codeID string) bool {
	b := s.batch
	return s.codeIDs[codeID] && (b.file.Service == "" || s.deployment != nil && codeID == b.code.codeID)
}
