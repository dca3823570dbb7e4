//go:build linux

package web_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/browser"
)

var screenshots = flag.String("screenshots", "", "save the page at each size, light and dark, in this folder")

var screens = []struct {
	name          string
	width, height int
}{{"phone", 390, 844}, {"laptop", 1440, 900}, {"wall", 1920, 1080}}

// startBusyLab returns three hosts on which four people work, and have done so for a month.
func startBusyLab(t *testing.T) []*lab.Host {
	hosts := lab.Start(t,
		lab.HostSpec{Name: "gpu1", GPUs: 8, Model: "NVIDIA H100 80GB HBM3"},
		lab.HostSpec{Name: "gpu2", GPUs: 4, Model: "NVIDIA L40S", MemoryMiB: 46068},
		lab.HostSpec{Name: "gpu3", GPUs: 4})
	const minute = time.Minute
	planted{"bob", "pretrain-7b", []int{0, 1, 2, 3}, 74000, 98, 1900 * minute, 0}.on(t, hosts[0])
	planted{"carol", "distill", []int{4, 5}, 52000, 86, 310 * minute, 0}.on(t, hosts[0])
	planted{"dana", "notebook", []int{6}, 21000, 0, 1500 * minute, 200 * minute}.on(t, hosts[0])
	planted{"alice", "segment-fold1", []int{0}, 30500, 91, 48 * minute, 0}.on(t, hosts[1])
	planted{"alice", "segment-fold2", []int{1}, 29000, 74, 22 * minute, 0}.on(t, hosts[1])
	planted{"carol", "eval-suite", []int{0, 1}, 12000, 41, 95 * minute, 0}.on(t, hosts[2])
	random := rand.New(rand.NewPCG(1, 2))
	for _, host := range hosts {
		var ledger strings.Builder
		for range 110 {
			who := min(random.IntN(4), random.IntN(5))
			ended := time.Now().Add(-time.Duration(1+random.IntN(30*24)) * time.Hour)
			ledger.WriteString(jsonLine(t, hostdir.LedgerEntry{
				Version: hostdir.LedgerVersion, Job: job.NewID(), State: job.Done, GPUs: 1 + random.IntN(3), Fraction: 1,
				User: []string{"bob", "alice", "carol", "dana"}[who], Project: []string{"language", "vision", "language", "speech"}[who],
				Started: ended.Add(-time.Duration(1+random.IntN(14)) * time.Hour), Ended: ended,
				Utilization: new([]int{88, 74, 60, 15}[who] + random.IntN(10)),
			}))
		}
		publish(t, host, "histories/bob", ledger.String())
	}
	return hosts
}

// checkScreens wants the page to scroll only down, and on a wall not at all.
func checkScreens(t *testing.T, page *browser.Page, name string) {
	t.Helper()
	for _, screen := range screens {
		page.Resize(screen.width, screen.height)
		equal(t, name+" on a "+screen.name+": width", page.Eval("document.documentElement.scrollWidth"), fmt.Sprint(screen.width))
		if screen.name == "wall" {
			equal(t, name+" on a wall: height", page.Eval("document.documentElement.scrollHeight"), fmt.Sprint(screen.height))
		}
		if *screenshots == "" {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			page.Prefer(scheme)
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%s.png", name, screen.name, scheme))
			must(t, os.WriteFile(file, page.Screenshot(), 0o644))
		}
	}
	equal(t, "errors", page.Errors(), "[]")
}

func TestThePageFitsEveryScreen(t *testing.T) {
	t.Parallel()
	hosts := startBusyLab(t)
	alice := newAlice(t)
	alice.OK("on", "gpu1", "run", "--queue", "--name", "finetune", "--gpus", "2", "--", "sleep infinity")
	chromium := browser.Start(t)

	t.Run("3 hosts", func(t *testing.T) {
		_, address := serve(newAlice(t), "gpu[1-3]")
		page := chromium.Open(t, address)
		page.Await("#legend li", "4 free | 1 kept | 10 busy | 1 idle")
		page.Await("#queue b", "finetune")
		page.Await("#running", "6 running")
		page.Await("#usage tbody th, #usage .problem", "bob | alice | carol | dana")
		checkScreens(t, page, "3")
	})

	t.Run("200 hosts", func(t *testing.T) {
		crowd := lab.StartCrowd(t, hosts[0], 196)
		t.Cleanup(func() { must(t, crowd.Close()) })
		// One more than there are, and that one is stale.
		// Each is asked only once, and the whole crowd shares this process, so none must be given up for being slow.
		_, address := serve(newAlice(t), "gpu[1-3],"+crowd.First(197), "-F", crowd.SSHConfig, "--interval", "1h", "--connect-timeout", "2m")
		page := chromium.Open(t, address)
		page.Await(figure("Hosts up"), "199/200")
		page.Await("#usage .problem", "No current figures from "+crowd.Prefix+"197.")
		equal(t, "cards", page.Eval(`document.querySelectorAll(".small .card").length`), fmt.Sprint(16+196*8))
		checkScreens(t, page, "200")
	})
}
