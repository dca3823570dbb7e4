//go:build linux

package queue

import (
	"errors"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		now  situation
		want turn
	}{
		"an idle host":                {situation{slots: 4}, turn{4, true, spool.WaitingForSlot}},
		"the batch's own load":        {situation{slots: 4, busy: 1}, turn{3, false, spool.WaitingForSlot}},
		"its only task has just gone": {situation{slots: 1, wasBusy: true}, turn{1, false, spool.WaitingForSlot}},
		"fewer slots than before":     {situation{slots: 1, busy: 2}, turn{0, false, spool.WaitingForSlot}},
		"no card is allowed":          {situation{}, turn{0, false, spool.WaitingForGPU}},
		"a fault":                     {situation{slots: 4, fault: "broken"}, turn{0, false, "broken"}},
	} {
		if got := decide(c.now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAHostsFaultIsNotALackOfCards(t *testing.T) {
	fail := func(kind protocol.Kind, text string) error { return protocol.Fail(kind, errors.New(text)) }
	noRoom := fail(protocol.NoRoom, "2 busy")
	blind := gpuprobe.Snapshot{Docker: errors.New("Docker is away"), GPUs: []gpuprobe.GPU{{State: gpuprobe.Unknown}}}
	noDocker := gpuprobe.Snapshot{Docker: errors.New("no Docker"), GPUs: []gpuprobe.GPU{{State: gpuprobe.Busy}}}
	for name, c := range map[string]struct {
		result admissionResult
		want   wait
	}{
		"all slots are taken":  {admissionResult{asked: 2, admitted: 2}, wait{spool.WaitingForSlot, turnPause}},
		"more may be waiting":  {admissionResult{asked: 1, admitted: 1}, wait{spool.WaitingForSlot, 0}},
		"too few cards":        {admissionResult{asked: 2, admitted: 1}, wait{spool.WaitingForGPU, turnPause}},
		"busy cards":           {admissionResult{asked: 2, err: noRoom, snapshot: noDocker}, wait{spool.WaitingForGPU, turnPause}},
		"a probe that hangs":   {admissionResult{asked: 2, err: noRoom, took: 10 * time.Second}, wait{spool.WaitingForGPU, hungPause}},
		"the lock is held":     {admissionResult{asked: 2, err: fail(protocol.Locked, "held")}, wait{spool.WaitingForLock, lockPause}},
		"no claim is possible": {admissionResult{asked: 2, err: fail(protocol.HostFault, "a\nb")}, wait{spool.WaitingForHost + "a", turnPause}},
		"cards cannot be read": {
			admissionResult{asked: 2, err: noRoom, snapshot: blind}, wait{"no free GPU, as far as can be seen: Docker is away", turnPause},
		},
	} {
		c.result.plan = turn{starts: 2, reason: spool.WaitingForSlot}
		if got := afterAdmission(c.result); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestWhenATaskRunsAgain(t *testing.T) {
	const retry, again = "sent s 02-0000003-ab-5-cd gpu1\n", "sent s 01-0000003-ab-5-cd gpu1\n"
	for want, end := range map[string]ending{
		"done 0 9\n":             {retries: 2, diskFull: true},
		"stopped 143 9\n":        {retries: 2, exit: job.Exit{Code: 143, Stopped: true}},
		"failed 1 9\n" + retry:   {retries: 2, exit: job.Exit{Code: 1}},
		"lost - 9\n" + retry:     {retries: 2, exit: job.Exit{Lost: true}},
		"failed 2 9\n":           {retries: 1, exit: job.Exit{Code: 2}},
		"failed 3 9\n":           {retries: 2, exit: job.Exit{Code: 3}, cancelled: true},
		"failed 4 9 full-disk\n": {retries: 2, exit: job.Exit{Code: 4}, diskFull: true},

		"stopped 0 9 yielded checkpoint\n" + again: {exit: job.Exit{Yielded: true}, hasCheckpoint: true},
		"stopped 137 9 yielded\n" + again:          {exit: job.Exit{Code: 137, Yielded: true}, diskFull: true},
		"stopped 0 9\n":                            {exit: job.Exit{Yielded: true}, cancelled: true},
		"stopped 1 9\n":                            {exit: job.Exit{Code: 1, Yielded: true, Stopped: true}},
		"failed 124 9\n":                           {exit: job.Exit{Code: 124, Yielded: true, TimedOut: true}},
		"failed 0 9 strayed\n":                     {exit: job.Exit{Strayed: true}, retries: 1, diskFull: true, isCrowded: true},
		"failed 0 9 outgrown\n":                    {exit: job.Exit{Outgrown: true}},
		"failed 1 9 crowded\n" + again:             {exit: job.Exit{Code: 1}, isCrowded: true},
	} {
		end.entry = spool.Entry{Retries: 1, Order: 3, Task: "ab", Seq: 4, CodeID: "cd"}
		end.here, end.exit.Time = spool.Location{Spool: "s", Host: "gpu1"}, time.Unix(9, 0)
		if got := end.lines(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPeakSettlesOnlyWhenItHasStoppedGrowing(t *testing.T) {
	var watch peakWatch
	for _, sample := range []struct {
		second, peakMiB int
		want            bool
	}{{0, 0, false}, {60, 0, false}, {61, 400, false}, {75, 5000, false}, {90, 5050, false}, {95, 5080, true}, {99, 6000, false}} {
		if got := watch.hasSettled(sample.peakMiB, time.Unix(int64(sample.second), 0)); got != sample.want {
			t.Errorf("%+v: got %v", sample, got)
		}
	}
}

func TestRunningOutOfMemoryIsToldFromOtherFailures(t *testing.T) {
	for output, want := range map[string]bool{
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB": true,
		"XlaRuntimeError: RESOURCE_EXHAUSTED":                                 true,
		"CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate":                true,
		"KeyError: 'zoom'": false,
	} {
		if got := ranOutOfMemory(job.Exit{Code: 1}, []byte(output)); got != want {
			t.Errorf("%s: got %v", output, got)
		}
	}
	if ranOutOfMemory(job.Exit{}, []byte("out of memory, so the batch size is halved")) || !ranOutOfMemory(job.Exit{Outgrown: true}, nil) {
		t.Error("how the job ended does not count")
	}
}

func TestWhenAPeerHearsOfAnOffer(t *testing.T) {
	of := func(timeout time.Duration, count int) *offer {
		return &offer{kind: kind{Outline: job.Spec{Timeout: timeout, Task: new(job.Task)}}, Count: count}
	}
	for name, c := range map[string]struct {
		told, now *offer
		since     time.Duration
		want      bool
	}{
		"nothing ever waited":  {nil, nil, time.Hour, false},
		"tasks begin to wait":  {nil, of(0, 9), 0, true},
		"the last has started": {of(0, 9), nil, 0, true},
		"only the count falls": {of(0, 9), of(0, 5), time.Minute, false},
		"before it lapses":     {of(0, 9), of(0, 9), offerRefresh, true},
		"another kind at once": {of(0, 9), of(1, 9), time.Second, false},
		"another kind later":   {of(0, 9), of(1, 9), offerPause, true},
	} {
		if got := isNews(c.told, c.now, c.since); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestHowManyTasksAHostWithRoomGets(t *testing.T) {
	for name, c := range map[string]struct {
		history       store.History
		waiting, want int
	}{
		"a new host what it can start":  {store.History{}, 1000, 4},
		"after a failure, one":          {store.History{Failures: 1}, 1000, 1},
		"after two, none":               {store.History{Failures: 2}, 1000, 0},
		"a proven one a part":           {store.History{Failures: 9, HasSucceeded: true}, 80, 20},
		"but not too many for a letter": {store.History{HasSucceeded: true}, 1000, mostGiven},
	} {
		got := 0
		if wanted := wantFor(kind{}, 4, c.history); wanted != nil {
			got = wanted.due(c.waiting, 1)
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
