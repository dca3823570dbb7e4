//go:build linux

package backends_test

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab/user"
)

type ticket struct {
	Name, User, Priority, Reason string
	GPUs, Count                  int
	Since                        time.Time
}

func awaitEnd(t *testing.T, u *user.User, name string) (found listedJob) {
	t.Helper()
	user.Eventually(t, name+" has ended", func() bool {
		found = find(u, name)
		return found.State != "pending" && found.State != "running"
	})
	return found
}

func queuedJobsAreListedAndFollowTheOneBefore(t *testing.T, b backend, u *user.User) {
	u.OK("run", "--queue", "--gpus", "2", "--name", "first", "--",
		`echo "$FLEET_GPUS $FLEET_GPU_UUIDS" >"$FLEET_OUT/cards"; echo 7 >"$FLEET_CHECKPOINT/step"; echo up
		until [ -e ~/go-first ]; do sleep 0.1; done`)
	awaitOutput(t, u, "first", "up")
	u.OK("run", "--queue", "--gpus", "2", "--name", "broken", "--", "exit 3")
	u.OK("run", "--after", "broken", "--name", "never", "--", "true")
	u.OK("run", "--after", "first", "--priority", "low", "--name", "second", "--", `cp "$FLEET_AFTER/cards" "$FLEET_OUT/copy"`)

	queue := user.Decode[struct{ Hosts []struct{ Tickets []ticket } }](u.OK("queue", "--json")).Hosts[0].Tickets
	var lines [][]any
	for _, w := range queue {
		lines = append(lines, []any{w.Name, w.User, w.Priority, w.GPUs, w.Count, w.Reason != "", time.Since(w.Since).Abs() < time.Hour})
	}
	equal(t, "the queue", lines, "[[broken alice normal 2 1 true true] [never alice normal 1 1 true true] [second alice low 1 1 true true]]")

	u.OK("clean", "--results", "--yes") // which must leave the folders of a job that runs
	b.host.Run(t, "alice", "touch go-first")
	equal(t, "the job after a success", awaitEnd(t, u, "second").ending(), "done 0")
	never := awaitEnd(t, u, "never")
	equal(t, "the job after a failure", never.State+": "+never.Note, "stopped: cancelled, since broken failed")

	own := func(name string) string { return "job-" + find(u, name).ID }
	first, second := own("first"), own("second")
	onHost := func() []string {
		return strings.Fields(b.host.Run(t, "alice", "ls .fleet/*/v1/projects/*/queue/outputs"))
	}
	equal(t, "the folders that were not left empty", onHost(), "["+strings.Join(slices.Sorted(slices.Values([]string{first, first + ".checkpoint", second})), " ")+"]")
	u.OK("fetch", "second")
	equal(t, "the first job's cards", u.Read(path.Join("results", b.host.Name, second, "copy")), "0,1 "+b.node.UUID(0)+","+b.node.UUID(1)+"\n")
	u.OK("fetch", "first")
	equal(t, "its checkpoint", u.Read(path.Join("results", b.host.Name, first+".checkpoint", "step")), "7\n")
	u.OK("clean", "--results", "--yes")
	equal(t, "the folders after clean", onHost(), "[]")
}
