//go:build linux

package launch

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/remote"
)

var (
	fill = placement.Policy{PerHost: 10}
	best = placement.Policy{Strategy: placement.Best, Jobs: 1, PerHost: 1, Limits: gpuprobe.Limits{CPU: 90}}

	errLost    = &remote.UnreachableError{Err: errors.New("lost")}
	errBroken  = errors.New("broken")
	errHost    = protocol.Fail(protocol.HostFault, errors.New("cannot claim"))
	errLocked  = protocol.Fail(protocol.Locked, errors.New("locked"))
	errOutrun  = protocol.Fail(protocol.NoRoom, errors.New("no free GPU"))
	failedJob  = &job.Start{Failure: "no such image"}
	onFullDisk = &job.Start{Failure: "no space left on device"}
)

func total(jobs int) placement.Policy {
	return placement.Policy{Jobs: jobs, PerHost: jobs, AllOrNone: true}
}

var twoRanks = placement.Policy{Strategy: placement.Best, Jobs: 2, PerHost: 1, AllOrNone: true}

type scene struct {
	cards   []int
	request Request
	isGroup bool
	arrange func(a, b *fakeHost)
	want    string
	// steps has, for some steps, the hosts that took them, sorted.
	steps map[string]string
}

func (s scene) run(t *testing.T) Outcome {
	t.Helper()
	lab := newLab(t, s.cards...)
	if s.isGroup {
		s.request.Group = lab
	}
	if s.arrange != nil {
		s.arrange(lab.hosts["a"], lab.hosts["b"])
	}
	outcome, got := lab.launch(t.Context(), s.request)
	if got != s.want {
		t.Errorf("got  %s\nwant %s", got, s.want)
	}
	for step, want := range s.steps {
		if got := string(slices.Sorted(slices.Values([]byte(lab.did(step))))); got != want {
			t.Errorf("%s on %q, want %q", step, got, want)
		}
	}
	return outcome
}

func play(t *testing.T, scenes map[string]scene) {
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.run(t)
		})
	}
}

const outranked = "skipped (another host ranks higher)"

func TestFill(t *testing.T) {
	play(t, map[string]scene{
		"every free card": {
			cards: []int{2, 0, 1}, request: Request{Policy: fill},
			want: "a ok running running, b skipped (no GPUs), c ok running", steps: map[string]string{"prepare": "ac"},
		},
		"a dry run is the plan": {
			cards: []int{2, 1}, request: Request{Policy: fill, DryRun: true},
			want: "a ok pending pending, b ok pending", steps: map[string]string{"prepare": "", "claim": ""},
		},
		"a bad host hides no other": {
			cards: []int{1, 1, 1}, request: Request{Policy: fill},
			arrange: func(a, b *fakeHost) { a.fails("probe", errLost); b.fails("prepare", errBroken) },
			want:    "a unreachable (lost), b failed (broken), c ok running",
		},
		"a host with cards and no Docker has failed": {
			cards: []int{1, 0}, request: Request{Policy: fill, Spec: job.Spec{Runtime: job.RuntimeCompose}},
			arrange: func(a, b *fakeHost) { a.noDocker, b.noDocker = true, true },
			want:    "a failed (no Docker), b skipped (no GPUs)",
		},
		"a lost race is run again, with one upload": {
			cards: []int{1}, request: Request{Policy: fill}, arrange: func(a, _ *fakeHost) { a.fails("claim", errOutrun) },
			want: "a ok running", steps: map[string]string{"prepare": "a", "claim": "aa"},
		},
		"but not for ever": {
			cards: []int{1}, request: Request{Policy: fill},
			arrange: func(a, _ *fakeHost) { a.fails("claim", slices.Repeat([]error{errOutrun}, 9)...) },
			want:    "a skipped (no free GPU)", steps: map[string]string{"claim": "aaaa"},
		},
		"a job that dies at once": {
			cards: []int{1, 1}, request: Request{Policy: fill},
			arrange: func(a, b *fakeHost) {
				a.start = &job.Start{Handle: "h", Exit: &job.Exit{Code: 3}, LastLines: "bad secret"}
				b.start = &job.Start{Handle: "h", Exit: &job.Exit{}}
			},
			want: "a failed failed (ann_train_fit_0 died at once, with exit code 3:\nbad ***), b ok done",
		},
		"under a limit, others get the share of a host that fails": {
			cards: []int{4, 4}, request: Request{Policy: placement.Policy{Jobs: 2, PerHost: 10}},
			arrange: func(a, _ *fakeHost) { a.fails("complete", errBroken) }, want: "a failed (broken), b ok running",
		},
	})
}

func TestBest(t *testing.T) {
	request := Request{Policy: best}
	play(t, map[string]scene{
		"the host with most room": {cards: []int{1, 2}, request: request, want: "a " + outranked + ", b ok running"},
		"a host's fault sends the job on": {
			cards: []int{2, 1}, request: request, arrange: func(a, _ *fakeHost) { a.fails("claim", errHost) },
			want: "a failed (cannot claim), b ok running",
		},
		"so does a full disk at the start": {
			cards: []int{2, 1}, request: request, arrange: func(a, _ *fakeHost) { a.start = onFullDisk },
			want: "a failed (no space left on device), b ok running",
		},
		"the job's own fault does not": {
			cards: []int{2, 1}, request: request, arrange: func(a, _ *fakeHost) { a.start = failedJob },
			want: "a failed (no such image), b " + outranked,
		},
		"nor does a start that was not heard of": {
			cards: []int{2, 1}, request: Request{Policy: best, Wait: true}, arrange: func(a, _ *fakeHost) { a.fails("start", errLost) },
			want: "a unreachable unknown (lost), b " + outranked, steps: map[string]string{"start": "a"},
		},
		"a held lock lets others go first": {
			cards: []int{2, 1}, request: request, arrange: func(a, _ *fakeHost) { a.fails("claim", errLocked) },
			want: "a " + outranked + ", b ok running",
		},
		"and is waited for when they fail": {
			cards: []int{2, 1}, request: request,
			arrange: func(a, b *fakeHost) { a.fails("claim", errLocked); b.fails("prepare", errLost) },
			want:    "a ok running, b unreachable (lost)", steps: map[string]string{"prepare": "ab"},
		},
		"a high load is read again": {
			cards: []int{1}, request: request, arrange: func(a, _ *fakeHost) { a.overloaded = true },
			want: "a skipped (CPU load 100 % is past the limit of 90 %)", steps: map[string]string{"probe": "aaaa"},
		},
		"waiting outlasts a host's absence": {
			cards: []int{1, 1}, request: Request{Policy: best, Wait: true},
			arrange: func(a, b *fakeHost) {
				a.free = 0
				a.fails("probe", nil, errLost, nil, errFreed)
				b.fails("probe", errLost)
			},
			want: "a ok running, b unreachable (lost)", steps: map[string]string{"probe": "aaaab"},
		},
		"a straggler is not waited for": {
			cards: []int{1, 1}, request: Request{Policy: best, SkipStragglers: true},
			arrange: func(a, _ *fakeHost) { a.hangs = make(chan struct{}) },
			want:    "a skipped (" + hosts.ErrLate.Error() + "), b ok running",
		},
	})
}

func TestAllOrNone(t *testing.T) {
	play(t, map[string]scene{
		"all": {cards: []int{2, 2}, request: Request{Policy: total(3)}, want: "a ok running running, b ok running"},
		"a dry run": {
			cards: []int{1, 1, 1}, request: Request{Policy: total(2), DryRun: true}, want: "a ok pending, b ok pending, c skipped (not needed)",
		},
		"none": {
			cards: []int{1, 1}, request: Request{Policy: total(3)},
			want: "a skipped (has room for 1), b skipped (has room for 1)", steps: map[string]string{"prepare": ""},
		},
		"another host replaces one that cannot prepare": {
			cards: []int{1, 1, 1}, request: Request{Policy: total(2)}, arrange: func(a, _ *fakeHost) { a.fails("prepare", errBroken) },
			want: "a failed (broken), b ok running, c ok running",
		},
		"cards go back when one host is outrun": {
			cards: []int{1, 1}, request: Request{Policy: total(2)}, arrange: func(a, _ *fakeHost) { a.fails("claim", errOutrun) },
			want: "a ok running, b ok running", steps: map[string]string{"release": "b", "start": "ab"},
		},
		"a failed start is rolled back": {
			cards: []int{1, 1, 1}, request: Request{Policy: total(2)}, arrange: func(a, _ *fakeHost) { a.start = failedJob },
			want: "a failed (no such image), b ok stopped, c skipped (not needed)", steps: map[string]string{"stop": "b"},
		},
		"full disks everywhere have run nothing, so others are tried": {
			cards: []int{1, 1}, request: Request{Policy: total(1)}, arrange: func(a, _ *fakeHost) { a.start = onFullDisk },
			want: "a failed (no space left on device), b ok running",
		},
		"ranks on a host that will not do": {
			cards: []int{2, 2, 1}, request: Request{Policy: twoRanks}, isGroup: true,
			arrange: func(_, b *fakeHost) { b.fails("link", hosts.Skip(errors.New("same machine"))) },
			want:    "a ok running, b skipped (same machine), c ok running",
		},
		"too few hosts for the ranks": {
			cards: []int{1, 0}, request: Request{Policy: twoRanks}, isGroup: true, want: "a skipped (has room for a rank), b skipped (no GPUs)",
		},
		"a rank that cannot prepare": {
			cards: []int{1, 1}, request: Request{Policy: twoRanks}, isGroup: true, arrange: func(a, _ *fakeHost) { a.fails("prepare", errBroken) },
			want: "a failed (broken), b skipped (another rank could not start)", steps: map[string]string{"claim": ""},
		},
		"a rank that is lost as it starts": {
			cards: []int{1, 1}, request: Request{Policy: twoRanks}, isGroup: true,
			arrange: func(a, _ *fakeHost) { a.fails("start", errLost); a.fails("stop", errLost) },
			want:    "a unreachable unknown (lost), b skipped stopped (another rank could not start)", steps: map[string]string{"stop": "ab"},
		},
	})
}

func TestRivalsClaimInOneOrder(t *testing.T) {
	lab := newLab(t, 1, 1, 1, 1)
	lab.launch(t.Context(), Request{Policy: total(4)})
	if got := lab.did("claim"); got != "dcba" {
		t.Errorf("claimed on %s", got)
	}
}

func TestShortages(t *testing.T) {
	busy := scene{
		cards: []int{2}, request: Request{Policy: total(2)}, arrange: func(a, _ *fakeHost) { a.free = 1 }, want: "a skipped (has room for 1)",
	}
	if got := busy.run(t).Shortage; *got != (Shortage{Room: 1, MayPass: true}) {
		t.Errorf("with a busy card: %+v", got)
	}
	small := scene{cards: []int{1}, request: Request{Policy: total(2), Wait: true}, want: "a skipped (has room for 1)"}
	if small.run(t).Shortage.MayPass {
		t.Error("waiting is advised for cards that no host has")
	}
	noDocker := scene{
		cards: []int{1}, request: Request{Policy: best, Spec: job.Spec{Runtime: job.RuntimeDocker}, Wait: true},
		arrange: func(a, _ *fakeHost) { a.noDocker = true }, want: "a skipped (no Docker)",
	}
	if noDocker.run(t).Shortage.NoDocker == nil {
		t.Error("the lack of Docker is not named")
	}
	dead := scene{cards: []int{1}, request: Request{Policy: best}, arrange: func(a, _ *fakeHost) { a.fails("probe", errLost) }, want: "a unreachable (lost)"}
	if got := dead.run(t).Shortage; got != nil {
		t.Errorf("a dead host is a shortage: %+v", got)
	}
}

// interrupting ends a context once the cards are claimed.
type interrupting struct {
	*fakeHost
	interrupt func()
}

func (h interrupting) Submit(ctx context.Context, conn hostconn.Host, request backend.Request) (backend.Reservation, error) {
	defer h.interrupt()
	return h.fakeHost.Submit(ctx, conn, request)
}

func TestAnInterruptGivesTheCardsBack(t *testing.T) {
	for _, policy := range []placement.Policy{fill, best, total(1)} {
		lab := newLab(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		lab.pool.Hosts[0].Backend = interrupting{lab.hosts["a"], cancel}
		_, got := lab.launch(ctx, Request{Policy: policy, Wait: true})
		if got != "a failed (interrupted)" || lab.did("release") != "a" || lab.did("start") != "" {
			t.Errorf("%+v: %s, after %v", policy, got, lab.events)
		}
	}
}

func TestASchedulerIsNotProbed(t *testing.T) {
	lab := newLab(t, 0)
	lab.pool.Hosts[0].Backend = fakeScheduler{host: lab.hosts["a"]}
	outcome, got := lab.launch(t.Context(), Request{Policy: best, Spec: job.Spec{Needs: job.Needs{GPUs: 8}}})
	if got != "a ok pending" || outcome.Results[0].Value[0].Kind != "slurm" {
		t.Errorf("got %s: %+v", got, outcome)
	}
	lab.hosts["a"].fails("plan", hint.Usage(errors.New("no such partition"), ""))
	if _, got := lab.launch(t.Context(), Request{Policy: best}); got != "usage: no such partition" {
		t.Errorf("got %s", got)
	}
}
