package spool

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/job"
)

var first = Entry{Order: 1, Task: "ab", Seq: 1, CodeID: "cd"}

// The text is what version 1 wrote too.
func TestARecordsLines(t *testing.T) {
	next := Transfer{Entry: Entry{Retries: 1, Order: 1, Task: "ab", Seq: 2, CodeID: "cd"}, To: Location{Spool: "s", Host: "gpu2"}}
	cards := job.Assignment{GPUs: []int{0, 1}, GPUUUIDs: []string{"GPU-a", "GPU-b"}}
	text := QueuedLine + RunningLine("0123456789ab", time.Unix(5, 0), cards) +
		EndLine(job.Exit{Code: 3, Time: time.Unix(9, 0)}, Remarks{DiskWasFull: true}) + SentLine(next)
	if want := "queued\nrunning 0123456789ab 5 0,1 GPU-a,GPU-b\nfailed 3 9 full-disk\nsent s 01-0000001-ab-2-cd gpu2\n"; text != want {
		t.Fatalf("got %q, want %q", text, want)
	}
	want := &Record{
		Entry: first, State: Failed, Sent: &next, Job: "0123456789ab", Started: job.UnixTime("5"), Ended: job.UnixTime("9"),
		GPUs: cards.GPUs, GPUUUIDs: cards.GPUUUIDs, ExitCode: new(3), Remarks: Remarks{DiskWasFull: true},
	}
	if got := ParseRecord(first, text); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	putBack := ParseRecord(first, QueuedLine+RunningLine("0123456789ab", time.Unix(5, 0), job.Assignment{})+QueuedLine)
	if !putBack.Is(Queued) || putBack.Job != "" {
		t.Errorf("a task that was put back is %+v", putBack)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(first.String(), "running 0123456789ab 5 0,1 GPU-a,GPU-b\nfailed 3 9\nsent s 01-0000001-ab-2-cd gpu2")
	f.Fuzz(func(t *testing.T, name, text string) {
		entry, ok := ParseEntry(name)
		if !ok {
			return
		}
		if again, ok := ParseEntry(entry.String()); !ok || again != entry {
			t.Fatalf("%s reads again as %s", entry, again)
		}
		r := ParseRecord(entry, text)
		if strings.Trim(r.Job, "0123456789abcdef") != "" {
			t.Fatalf("%q would become part of a local path", r.Job)
		}
		if r.Sent != nil && (r.Sent.Entry.Task != entry.Task || r.Sent.Entry.Seq <= entry.Seq) {
			t.Fatalf("%+v does not lead onward", r.Sent)
		}
	})
}

func TestWhatTheNextAttemptIsTold(t *testing.T) {
	const running = "queued\nrunning 0123456789ab 5 - -\n"
	var task job.Task
	for _, step := range []struct {
		record string
		want   job.Task
	}{
		{running + "stopped 0 9 yielded\n", job.Task{}},
		{running + "stopped 0 9 yielded checkpoint\n", job.Task{Continues: "0123456789ab"}},
		{"queued\ncancelled\n", job.Task{Continues: "0123456789ab"}},
		{running + "failed 1 9 crowded checkpoint\n", job.Task{RunsAlone: true, Continues: "0123456789ab"}},
		{running + "failed 1 9\n", job.Task{RunsAlone: true}},
	} {
		ParseRecord(first, step.record).Inform(&task)
		if !reflect.DeepEqual(task, step.want) {
			t.Errorf("after %q: got %+v, want %+v", step.record, task, step.want)
		}
	}
}

func TestAShareFollowsFromThePeak(t *testing.T) {
	auto := Settings{AutoShare: &AutoShare{LeastMiB: 2000, MostMiB: 11000}}
	for peak, want := range map[int]int{0: 0, 300: 2000, 5000: 6000, 10000: 0} {
		if got := auto.ShareMiB(peak); got != want {
			t.Errorf("a peak of %d gives %d, want %d", peak, got, want)
		}
	}
	if got := (Settings{Needs: job.Needs{ShareMiB: 7}}).ShareMiB(5000); got != 7 {
		t.Errorf("a stated share has become %d", got)
	}
}
