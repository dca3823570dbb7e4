//go:build linux

package results_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

// multiplyRuns gives each ended run on the host that many twins, each with a log and a result of its own.
const multiplyRuns = `cd ~/.fleet/*/v1 && python3 - %d <<'END'
import glob, json, os, shutil, sys
for number, job in enumerate(glob.glob("jobs/*")):
    record = open(job + "/record").read()
    deploy = os.path.dirname(json.loads(record)["folders"][0])
    for n in range(int(sys.argv[1])):
        twin = "%%s-%%d-%%d" %% (deploy, number, n)
        twin_job = "jobs/%%06x%%06x" %% (n, number)
        shutil.copytree(deploy, twin, symlinks=True)
        shutil.copytree(job, twin_job)
        open(twin_job + "/record", "w").write(record.replace(deploy, twin))
        open(twin_job + "/log", "w").write("log of %%s\n" %% twin_job[5:])
        open(twin + "/files/model", "w").write(os.path.basename(twin))
END`

func TestManyEndedRunsCostFewSessions(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newProject(newUser(t, host), "project")
	alice.Write("train.sh", "echo weights >model")
	alice.WithReleased().OK("run", "--", "sh train.sh")
	alice.OK("run", "--", "sh train.sh")
	runs := lab.Size(200, 2000)
	host.Run(t, "alice", fmt.Sprintf(multiplyRuns, runs/2-1))

	frugally := func(args ...string) document {
		t.Helper()
		before := strings.Count(host.SSHLog(t), "Starting session")
		result := ask(alice, args...)
		if sessions := strings.Count(host.SSHLog(t), "Starting session") - before; sessions > 50 {
			t.Errorf("%v took %d sessions", args, sessions)
		}
		return result
	}
	equal(t, "files fetched", frugally("fetch").Hosts[0].FilesFetched, fmt.Sprint(runs))
	equal(t, "a twin's log", readOnly(t, alice, "results/*/fleet-logs/*-000007000001.log"), "log of 000007000001\n")
	if model := readOnly(t, alice, "results/*/deploy-*-1-7/model"); !strings.HasSuffix(model, "-1-7") {
		t.Errorf("a twin's result is %q", model)
	}

	cleaned := frugally("clean", "--results").Hosts[0]
	equal(t, "jobs and results removed", []int{len(cleaned.Jobs), cleaned.ResultsRemoved}, fmt.Sprint([]int{runs, runs}))
	equal(t, "what is left on the host", onHost(t, host, "model")+onHost(t, host, "train.sh"), "")
	logs, err := filepath.Glob(alice.Path("results/*/fleet-logs/*"))
	equal(t, "logs", []any{len(logs), err}, fmt.Sprint([]any{runs, nil}))
}
