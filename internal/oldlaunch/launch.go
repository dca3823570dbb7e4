// Package oldlaunch is the launch in sh, which the helper replaces.
package oldlaunch

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed launch.sh
	launchScript string
	//go:embed keeper.sh
	keeperScript string
)

const (
	longestLockWait = 90 * time.Second
	lockMargin      = 10 * time.Second // how much longer than the host the client waits
	longestLook     = 25 * time.Second // others wait for the lock meanwhile
	claimTimeout    = 25 * time.Second
	startTimeout    = 12 * time.Minute

	maxReport = 256 << 10 // further lines of a job's report are dropped
)

var (
	// ErrCannotClaim is wrapped by the errors of a host on which no card can be claimed just now.
	ErrCannotClaim = errors.New("cannot claim cards")
	// ErrLocked is wrapped by the error of a Reserve that did not get the launch lock. It wraps ErrCannotClaim.
	ErrLocked = fmt.Errorf("%w: another client holds the launch lock", ErrCannotClaim)
)

// A Job is a script, and the cards that it holds for as long as it runs.
type Job struct {
	ID   string // letters and digits, used once
	Name string
	User string
	GPUs []gpuprobe.GPU
	Port int // a port of the host to keep from other launches; 0 for none

	// Share lets the job have cards that are busy.
	Share bool
	// Replaces is the id of a job that Script ends. Its cards count as free, and
	// are claimed along with GPUs until Script calls "keep_own_cards", or
	// "hand_back ID" for a predecessor that runs again.
	Replaces string

	// Script runs detached from the connection. It must call "report started"
	// or "report failed TEXT" once, end with the job, and not call "exit".
	Script sh.Script
	// Step, if not nil, is told of each "step TEXT" that Script calls before it reports.
	Step func(text string)
	// Slow is how much longer than an ordinary start Script may take to report.
	Slow time.Duration
}

func (j Job) claimOf(gpus []gpuprobe.GPU) string {
	text := hostdir.Claim{Job: j.ID, Name: j.Name, User: j.User, Port: j.Port}
	for _, gpu := range gpus {
		if !slices.Contains(text.GPUUUIDs, gpu.UUID) {
			text.GPUUUIDs = append(text.GPUUUIDs, gpu.UUID)
		}
	}
	return text.String()
}

// A Launch is a set of claims whose jobs wait to be started. The claims lapse
// on Close, and when the client is silent for 30 seconds.
type Launch struct {
	Snapshot gpuprobe.Snapshot // the look that the jobs were chosen from
	Jobs     []Job

	conn     *remote.Conn
	dialogue *remote.Dialogue
}

// Reserve takes a fresh look at the host, calls choose, and claims the cards of
// the jobs that it returns, in one step that no other fleet can enter.
func Reserve(ctx context.Context, conn *remote.Conn, options gpuprobe.Options, choose func(gpuprobe.Snapshot) ([]Job, error)) (*Launch, error) {
	dialogue, err := lock(ctx, conn, options)
	if err != nil {
		return nil, err
	}
	launch := &Launch{conn: conn, dialogue: dialogue}
	err = launch.choose(ctx, options, choose)
	if err == nil {
		err = launch.claim(ctx, hostconn.Host{Conn: conn, RemoteDir: options.RemoteDir})
	}
	if err != nil {
		dialogue.Close()
		return nil, err
	}
	return launch, nil
}

// lock starts the launch script, and returns when that has the launch lock.
func lock(ctx context.Context, conn *remote.Conn, options gpuprobe.Options) (*remote.Dialogue, error) {
	wait := min(cmp.Or(options.LockTimeout, longestLockWait), longestLockWait).Round(time.Second)
	script := probeScript(options, launchScript)
	script.Vars = append(script.Vars, sh.Seconds("lock_seconds", max(wait, time.Second)))
	dialogue, err := conn.Converse(ctx, script)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wait+lockMargin, &remote.TimeoutError{Script: "the launch lock", After: wait + lockMargin})
	defer cancel()
	line, err := dialogue.ReadLine(ctx)
	if err == nil && line == "locked" {
		return dialogue, nil
	}
	dialogue.Close()
	switch {
	case err == nil:
		return nil, hint.With(fmt.Errorf("%w, and has for %s", ErrLocked, wait),
			"'lslocks' on the host shows which process has /var/tmp/fleet/launch; leave the host out with 'excluding'")
	case remote.IsUnreachable(err):
		return nil, err
	}
	return nil, hint.With(fmt.Errorf("%w: %w", ErrCannotClaim, err), "/var/tmp/fleet and its folders must have mode 0777")
}

func (l *Launch) choose(ctx context.Context, options gpuprobe.Options, choose func(gpuprobe.Snapshot) ([]Job, error)) (err error) {
	deadline, cancel := context.WithTimeout(ctx, min(cmp.Or(options.Timeout, 10*time.Second), longestLook))
	defer cancel()
	if l.Snapshot, err = gpuprobe.Probe(ctx, running{deadline, l.dialogue}, options); err != nil {
		return err
	}
	if l.Jobs, err = choose(l.Snapshot); err != nil {
		return err
	}
	chosen := map[string]bool{}
	for _, j := range l.Jobs {
		states := map[string]gpuprobe.State{}
		for _, gpu := range l.Snapshot.Without(j.Replaces) {
			states[gpu.UUID] = gpu.State
		}
		for _, gpu := range j.GPUs {
			state := states[gpu.UUID]
			if state == gpuprobe.Free && chosen[gpu.UUID] {
				state = gpuprobe.Busy
			}
			if state != gpuprobe.Free && (state != gpuprobe.Busy || !j.Share) {
				return fmt.Errorf("card %d was chosen for %s, but is not free", gpu.Index, j.Name)
			}
			chosen[gpu.UUID] = true
		}
	}
	return nil
}

func (l *Launch) claim(ctx context.Context, host hostconn.Host) error {
	var plan strings.Builder
	if abandoned := l.Snapshot.Abandoned; len(abandoned) > 0 {
		fmt.Fprintf(&plan, "timeout 5 docker rm %s >/dev/null 2>&1 9<&-\n", sh.Quote(abandoned...))
	}
	for _, j := range l.Jobs {
		former := l.Snapshot.HeldBy(j.Replaces)
		keeper := host.Script(sh.Script{Text: keeperScript, Vars: []sh.Var{
			{Name: "job_id", Value: j.ID}, {Name: "job_script", Value: j.Script.Source()},
			{Name: "own_claim", Value: j.claimOf(j.GPUs)}, {Name: "former_claim", Value: j.claimOf(former)},
		}})
		fmt.Fprintf(&plan, "claim %s\n", sh.Quote(j.ID, j.claimOf(slices.Concat(j.GPUs, former)), keeper.Source()))
	}
	l.dialogue.Send(plan.String() + ":")

	ctx, cancel := context.WithTimeoutCause(ctx, claimTimeout, &remote.TimeoutError{Script: "claiming", After: claimTimeout})
	defer cancel()
	for ready := 0; ready < len(l.Jobs); {
		line, err := l.dialogue.ReadLine(ctx)
		switch _, word, _ := l.parseReport(line); {
		case errors.Is(err, io.EOF):
			return hint.With(errors.New("the host stopped waiting for this client"), "run the command again")
		case err != nil:
			return err
		case line == "refused":
			return hint.With(fmt.Errorf("%w: cannot write a claim to /var/tmp/fleet/claims", ErrCannotClaim), "check that its disk is not full, and that its mode is 0777")
		case word == "ready":
			ready++
		}
	}
	return nil
}

func (l *Launch) parseReport(line string) (index int, word, text string) {
	parts := append(strings.SplitN(line, " ", 4), "", "", "")
	index = slices.IndexFunc(l.Jobs, func(j Job) bool { return j.ID == parts[1] })
	if parts[0] != "job" || index < 0 {
		return -1, "", ""
	}
	return index, parts[2], parts[3]
}

// An Outcome is what a job's script reported.
type Outcome struct {
	Word string // "started", "failed" or a word of the script's own; "" if none came
	Text string
}

// Start lets the jobs go, and returns an Outcome for each. Once it is called
// they start and hold their cards, whatever becomes of the client.
func (l *Launch) Start(ctx context.Context) ([]Outcome, error) {
	defer l.Close()
	limit := startTimeout
	for _, j := range l.Jobs {
		limit = max(limit, startTimeout+j.Slow)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, &remote.TimeoutError{Script: "starting", After: limit})
	defer cancel()
	outcomes, said := make([]Outcome, len(l.Jobs)), make([]strings.Builder, len(l.Jobs))
	if len(l.Jobs) > 0 {
		l.dialogue.Send("start")
	}
	for reported := 0; reported < len(l.Jobs); {
		line, err := l.dialogue.ReadLine(ctx)
		if errors.Is(err, io.EOF) {
			// The launch script has ended well by now, so a lost link looks like its end.
			if _, err := l.conn.Run(ctx, sh.Script{Name: "a look at the link", Text: ":"}); remote.IsUnreachable(err) {
				return outcomes, err
			}
			return outcomes, hint.With(errors.New("the start was cut short on the host"), "'fleet ps' shows what runs there")
		} else if err != nil {
			return outcomes, err
		}
		switch index, word, text := l.parseReport(line); word {
		case "":
		case "step":
			if step := l.Jobs[index].Step; step != nil {
				step(text)
			}
		case "said":
			if said[index].Len() < maxReport {
				said[index].WriteString(text + "\n")
			}
		default:
			outcomes[index] = Outcome{word, strings.TrimSpace(said[index].String())}
			reported++
		}
	}
	return outcomes, nil
}

// Release gives the cards back unused, and returns when they are free.
func (l *Launch) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	return l.dialogue.Finish(ctx)
}

// Close gives back the cards of jobs that were not started, without waiting.
func (l *Launch) Close() { l.dialogue.Close() }

type capture struct{ script sh.Script }

func (c *capture) Lines(_ context.Context, script sh.Script) iter.Seq2[string, error] {
	c.script = script
	return func(func(string, error) bool) {}
}

func probeScript(options gpuprobe.Options, text string) sh.Script {
	c := new(capture)
	_, _ = gpuprobe.Probe(context.Background(), c, options)
	c.script.Text = strings.TrimSuffix(c.script.Text, "end_with_client\nprobe") + text
	return c.script
}

type running struct {
	ctx      context.Context
	dialogue *remote.Dialogue
}

func (r running) Lines(context.Context, sh.Script) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for yield(r.dialogue.ReadLine(r.ctx)) {
		}
	}
}
