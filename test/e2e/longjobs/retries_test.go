//go:build linux

package longjobs_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// inPieces crashes in its first attempt, saves its work when its second runs out of time, and ends in its third.
const inPieces = `n=$(($(cat $FLEET_CHECKPOINT/n 2>/dev/null || echo 0) + 1)); trap 'echo $n >$FLEET_CHECKPOINT/n; exit 0' TERM
	echo piece $n | tee -a $FLEET_OUT/pieces
	case $n in 1) echo 1 >$FLEET_CHECKPOINT/n; exit 3 ;; 2) while :; do sleep 0.1; done ;; esac`

type listedJob struct {
	ID, State string
	Attempt   int
}

func listed(t *testing.T, u *user.User, name string) listedJob {
	t.Helper()
	jobs := user.Decode[struct{ Hosts []struct{ Jobs []listedJob } }](u.OK("ps", "--json", name)).Hosts[0].Jobs
	if len(jobs) != 1 {
		t.Fatalf("%s is listed as %+v", name, jobs)
	}
	return jobs[0]
}

var pieceOrAttempt = regexp.MustCompile(`piece \d|fleet: attempt \d`)

func checkPieces(t *testing.T, u *user.User, endpoint *lab.Endpoint, host *lab.Host) {
	t.Helper()
	equal(t, "the news", allMessages(t, endpoint, host), "`long` on `"+host.Name+"` has succeeded, in attempt 3")
	equal(t, "its log", strings.Join(pieceOrAttempt.FindAllString(u.OK("logs", "long").Stdout, -1), ", "),
		"piece 1, fleet: attempt 2, piece 2, fleet: attempt 3, piece 3")
	j := listed(t, u, "long")
	equal(t, "as it is listed", fmt.Sprint(j.State, j.Attempt), "done3")
	u.OK("fetch", "long")
	equal(t, "its results", u.Read("results/"+host.Name+"/job-"+j.ID+"/pieces"), "piece 1\npiece 2\npiece 3\n")
}

func TestAJobGoesOnInPieces(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"bare": nil, "image": {"--image", "lab/base"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: flags != nil})[0]
			endpoint := lab.StartEndpoint(t)
			alice, bob := newUser(t, "alice", host.Name, ""), newUser(t, "bob", host.Name, "")
			run := func(args ...string) []string { return slices.Concat([]string{"run"}, flags, args) }
			alice.OK(run("-d", "--name", "long", "--timeout", "5s", "--retries", "5", "--notify", endpoint.URL, "--", inPieces)...)
			checkPieces(t, alice, endpoint, host)

			failed := alice.Fleet(run("--retries", "1", "--", "echo try; exit 3")...).Exits(3).Says("attempt 2")
			equal(t, "the attempts of one that always fails", failed.Stdout, "try\ntry\n")

			// bob has waited, so he comes before the retry.
			const failsWhenTold = "echo begun; until [ -e $FLEET_OUT/fail ]; do sleep 0.1; done; exit 1"
			turns := alice.Start(run("--name", "turns", "--retries", "5", "--", failsWhenTold)...).Await("begun")
			bob.OK("run", "--queue", "--name", "between", "--", "sleep 3600")
			host.Run(t, "alice", "touch $(echo ~/.fleet/*/v1/projects/*/*/outputs/job-"+listed(t, alice, "turns").ID+")/fail")
			user.Eventually(t, "bob's job runs", func() bool { return listed(t, bob, "between").State == "running" })
			j := listed(t, alice, "turns")
			equal(t, "between attempts", fmt.Sprint(j.State, j.Attempt), "pending2")
			alice.OK("stop", "turns").Says("stopped")
			equal(t, "what the stopped job has printed", turns.Wait().Says("was stopped").Stdout, "begun\n")
			bob.OK("kill", "between")

			alice.OK(run("-d", "--wait", "--name", "killed", "--retries", "5", "--", "sleep 3600")...)
			alice.OK("kill", "killed")
			j = listed(t, alice, "killed")
			equal(t, "after a kill", fmt.Sprint(j.State, j.Attempt), "stopped0")
			alice.OK("fetch")
			alice.OK("clean", "--results")
			equal(t, "containers left", host.Run(t, "root", "docker ps -aq 2>/dev/null || :"), "")
		})
	}
}

func TestPiecesAndNewsOnSlurm(t *testing.T) {
	t.Parallel()
	// A job that was requeued waits until its credential has expired.
	cluster := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 1, Config: []string{"AuthInfo=cred_expire=5"}})
	login := cluster.Login
	alice := newUser(t, "alice", login.Name, "[hosts."+login.Name+"]\nscheduler = 'slurm'\n")
	endpoint := lab.StartEndpoint(t)
	alice.OK("run", "-d", "--name", "long", "--timeout", "5s", "--retries", "5", "--notify", endpoint.URL, "--", inPieces)
	equal(t, "files with the URL", login.FilesHolding(t, lab.EndpointSecret), "")
	checkPieces(t, alice, endpoint, login)
	equal(t, "its restarts", login.Run(t, "root", "scontrol show job | grep -o 'Restarts=[0-9]*'"), "Restarts=2")

	ofBatch := lab.StartEndpoint(t)
	alice.Write("sweep.toml", "command = 'exit {n}'\n[matrix]\nn = [0, 1]\n")
	alice.OK("batch", "sweep.toml", "--detach", "--notify", ofBatch.URL)
	equal(t, "the news of a batch", allMessages(t, ofBatch, login), "The batch `sweep` has ended: 1 done, 1 failed, 0 stopped")
}
