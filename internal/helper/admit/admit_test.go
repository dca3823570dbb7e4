//go:build linux

package admit

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// twoCards answers a probe with two idle cards, and with the claims that really are in dirs.
type twoCards struct {
	dirs   hostdir.Dirs
	during func()
}

func (h twoCards) Lines(context.Context, sh.Script) iter.Seq2[string, error] {
	lines := []string{"host login ann"}
	files, _ := os.ReadDir(h.dirs.Claims())
	for _, file := range files {
		if text, err := os.ReadFile(path.Join(h.dirs.Claims(), file.Name())); err == nil && claim.IsLive(h.dirs, file.Name()) {
			lines = append(lines, "claims claim supervised")
			for line := range strings.Lines(string(text)) {
				lines = append(lines, "claims  "+strings.TrimSpace(line))
			}
		}
	}
	lines = append(lines, "claims ok", "cards fields index,uuid,pci.bus_id,memory.used",
		"cards 0, GPU-a, 00000000:01:00.0, 1", "cards 1, GPU-b, 00000000:02:00.0, 1", "cards ok",
		"processes  GPU 00000000:01:00.0", "processes      Processes : None",
		"processes  GPU 00000000:02:00.0", "processes      Processes : None", "processes  ok",
		"docker state absent", "claims.", "driver.", "cards.", "processes.", "docker.", "host.")
	if h.during != nil {
		h.during()
	}
	return func(yield func(string, error) bool) {
		for _, line := range lines {
			if !yield(line, nil) {
				return
			}
		}
	}
}

func newHost(t *testing.T) twoCards {
	return twoCards{dirs: hostdir.Dirs{Login: "ann", Shared: path.Join(t.TempDir(), "fleet")}}
}

func request(jobs int) Request {
	spec := job.Spec{NamePrefix: "ann", Needs: job.Needs{GPUs: 1}}
	return Request{Spec: spec, Count: jobs, Next: func(job.Assignment) (job.Spec, bool) {
		next := spec
		next.ID = job.NewID()
		return next, true
	}}
}

func (h twoCards) admit(t *testing.T, r Request) (Admission, protocol.Kind) {
	admission, err := Admit(t.Context(), h.dirs, h, r)
	t.Cleanup(admission.Release)
	if err != nil && protocol.KindOf(err) == "" {
		t.Error(err)
	}
	return admission, protocol.KindOf(err)
}

func TestRivalsGetEachCardOnce(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	names := make(chan string, 20)
	var rivals sync.WaitGroup
	for range 10 {
		rivals.Go(func() {
			admission, _ := host.admit(t, request(1))
			for _, j := range admission.Jobs {
				names <- j.Spec.Assigned.Name
			}
		})
	}
	rivals.Wait()
	if len(names) != 2 {
		t.Fatalf("two cards went to %d jobs", len(names))
	}
	first, second := <-names, <-names
	if first == second {
		t.Errorf("both jobs are %s", first)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	all := request(3)
	all.AllOrNone = true
	if _, kind := host.admit(t, all); kind != protocol.NoRoom {
		t.Errorf("three jobs on two cards: %q", kind)
	}
	inDocker := request(1)
	inDocker.Spec.Runtime = job.RuntimeDocker
	if _, kind := host.admit(t, inDocker); kind != protocol.HostFault {
		t.Errorf("a container without Docker: %q", kind)
	}
	lock, err := claim.Lock(host.dirs, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Unlock()
	hurried := request(1)
	hurried.LockTimeout = time.Millisecond
	if _, kind := host.admit(t, hurried); kind != protocol.Locked {
		t.Errorf("under another's lock: %q", kind)
	}
}

func TestALinkInPlaceOfTheSharedFolderIsRefused(t *testing.T) {
	host := newHost(t)
	if err := os.Symlink(t.TempDir(), host.dirs.Shared); err != nil {
		t.Fatal(err)
	}
	if _, kind := host.admit(t, request(1)); kind != protocol.HostFault {
		t.Errorf("got %q", kind)
	}
}

func TestAWipeFreesNoCard(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	wipe := func() { _ = os.Rename(host.dirs.Shared, host.dirs.Shared+job.NewID()) }
	first, _ := host.admit(t, request(1))
	wipe()
	for !claim.IsLive(host.dirs, first.Jobs[0].Spec.ID) {
		time.Sleep(10 * time.Millisecond)
	}
	if second, _ := host.admit(t, request(2)); len(second.Jobs) != 1 || second.Jobs[0].Spec.Assigned.Name != "ann_1" {
		t.Errorf("after a wipe: %+v", second.Jobs)
	}

	// A lock that was wiped has kept nobody out, so what was chosen under it is given back.
	first.Release()
	host.during = func() {
		wipe()
		_ = claim.MakeSharedDirs(host.dirs)
	}
	if third, kind := host.admit(t, request(1)); kind != protocol.HostFault || len(third.Jobs) > 0 {
		t.Errorf("with a wipe under the lock: %q, %+v", kind, third.Jobs)
	}
}

func TestAHungProbeIsCutShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	for line, err := range (ThisHost{}).Lines(ctx, sh.Script{Text: "echo first; sleep 600"}) {
		got = append(got, fmt.Sprint(line, err))
		cancel()
	}
	if !slices.Equal(got, []string{"first<nil>", "context canceled"}) {
		t.Errorf("got %q", got)
	}
}
