//go:build linux

package queue_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/shellglob"
	"github.com/fleet/fleet/internal/spool"
)

func TestTasksRunInOrderAndOnceWithRetriesLast(t *testing.T) {
	c := newHost(t).connect()
	const note = "echo $N >>~/starts; "
	specs := []job.Spec{taskSpec(1, note+"exit 3"), taskSpec(2, note+"cat code; echo err >&2"), taskSpec(3, note)}
	settings := spool.Settings{Slots: 1, Retries: 1, Cleanup: "echo once >>cleanups; echo why; exit 4"}
	code := c.freeze("code")
	c.submit(code, settings, specs...)
	c.submit(code, settings, specs...)
	c.awaitEnd()
	c.equal("starts", c.read("starts"), "1\n2\n3\n1\n")
	c.equal("states", c.states(3), "failed done done")
	c.equal("log", c.read(resultsDir+"t2.*/fleet.log"), "codeerr\n")
	c.equal("cleanup", c.read("cleanups")+c.status.Trouble, "once\ncleanup failed with exit code 4: why")
	c.equal("what is left", c.read(spoolDir+"queue/*")+c.read(spoolDir+"running/*")+c.read(resultsDir+"*.work/*"), "")
}

func TestOnlyAWaitingEntryIsMovedOrCancelled(t *testing.T) {
	c := newHost(t).connect()
	c.submit(c.freeze(), spool.Settings{Slots: 1}, taskSpec(1, gated), taskSpec(2, gated), taskSpec(3, gated))
	c.awaitStarts(1)
	orders := spool.Orders{Cancel: []spool.Entry{entry(1), entry(3)}}
	for _, to := range []string{"first", "second"} {
		for n := 1; n <= 2; n++ {
			next := spool.Transfer{Entry: entry(n), To: spool.Location{Spool: to, Host: to}}
			next.Entry.Seq++
			orders.Move(&spool.Record{Entry: entry(n), State: spool.Queued}, next)
		}
	}
	c.ask(orders)
	c.write("go", "")
	c.awaitEnd()
	c.equal("starts", c.read("starts"), "1\n")
	c.equal("states", c.states(3), "done queued cancelled")
	c.equal("moves", fmt.Sprint(c.records[entry(1)].Sent, c.records[entry(2)].Sent.To), "<nil> {first first}")
}

func TestThePlanOnlyGrows(t *testing.T) {
	h := newHost(t)
	first, second := h.connect(), h.connect()
	to := func(name string) []spool.Transfer {
		return []spool.Transfer{{Entry: entry(1), To: spool.Location{Spool: name, Host: name}}}
	}
	first.ask(spool.Orders{Plan: to("a")})
	second.ask(spool.Orders{Plan: to("b")})
	first.ask(spool.Orders{})
	want := fmt.Sprint(append(to("a"), to("b")...))
	h.equal("plans", fmt.Sprint(first.plan)+fmt.Sprint(second.plan), want+want)
	h.equal("spool", first.about.ID, second.about.ID)
}

func TestAWipedSharedFolderBringsNoSecondWorkerOrRun(t *testing.T) {
	h := newHost(t)
	c := h.connect()
	c.submit(h.freeze(), spool.Settings{Slots: 1}, taskSpec(1, gated), taskSpec(2, gated))
	c.awaitStarts(1)
	before := fmt.Sprint(h.processes("queue-"))
	h.must(os.Rename(h.dirs.Shared, h.dirs.Shared+".gone"))
	h.connect().submit(nil, spool.Settings{Slots: 1}, taskSpec(1, gated), taskSpec(2, gated))
	h.equal("worker and runner", fmt.Sprint(h.processes("queue-")), before)
	h.write("go", "")
	c.awaitEnd()
	h.equal("starts", h.read("starts"), "1\n2\n")
	h.equal("states", c.states(2), "done done")
}

func TestATaskOutlivesItsRunnerAndWorker(t *testing.T) {
	c := newHost(t).connect()
	first := taskSpec(1, gated+"; echo kept >out")
	first.Task.Outputs = "'out'"
	c.submit(c.freeze(), spool.Settings{Slots: 1}, first, taskSpec(2, gated))
	c.awaitStarts(1)
	c.kill("queue-worker")
	c.kill("queue-runner")
	c.ask(spool.Orders{})
	c.await("the new worker has looked", func() bool { return len(c.processes("queue-runner")) > 0 })
	c.write("go", "")
	c.awaitEnd()
	c.equal("starts", c.read("starts"), "1\n2\n")
	c.equal("states", c.states(2), "done done")
	c.equal("results", c.read(resultsDir+"t1.*/[^.]*"), "ran 1\nkept\n")
}

func TestAChangeIsReportedWhateverItsFilesTime(t *testing.T) {
	c := newHost(t).connect()
	c.submit(c.freeze(), spool.Settings{}, taskSpec(1, "true"), taskSpec(2, "true"))
	c.ask(spool.Orders{})
	record := spoolDir + "records/" + entry(1).String()
	c.write(record, spool.QueuedLine+spool.CancelledLine)
	past := time.Now().Add(-time.Minute)
	c.must(os.Chtimes(filepath.Join(c.home, record), past, past))
	c.equal("records in the answer", fmt.Sprint(c.ask(spool.Orders{})), "1")
	c.equal("states", c.states(2), "cancelled queued")
	c.ask(spool.Orders{Cancel: []spool.Entry{entry(1), entry(2)}})
}

func TestManyVariablesReachALoginShell(t *testing.T) {
	c := newHost(t).connect()
	c.write(".bash_profile", "cd /")
	var specs []job.Spec
	for n, isLogin := range []bool{false, true} {
		spec := taskSpec(n+1, `echo "$FIRST $(printenv V0 V13 | wc -c) $(cat code)"`)
		spec.Task.LoginShell, spec.Task.Setup = isLogin, "FROM=setup\n"
		spec.Task.Env = job.Words{"FIRST='" + job.Placeholder("FROM")}
		for v := range 14 {
			spec.Task.Env = append(spec.Task.Env, fmt.Sprintf("V%d=%s", v, strings.Repeat("x", 9_999)))
		}
		specs = append(specs, spec)
	}
	c.submit(c.freeze("code"), spool.Settings{Slots: 2}, specs...)
	c.awaitEnd()
	c.equal("logs", c.read(resultsDir+"*/fleet.log"), strings.Repeat("'setup 20000 code\n", 2))
	c.equal("a value in the jobs' records", fmt.Sprint(strings.Contains(c.read("v1/jobs/*/*"), "xxxx")), "false")
}

func TestOutputsAtAnyDepthAreGatheredAndTheRestIsKept(t *testing.T) {
	c := newHost(t).connect()
	spec := taskSpec(1, `mkdir -p a/b ~/far; echo 1 >top.pt; echo 2 >a/b/deep.pt; echo 3 >a/stray; echo 4 >~/far/w; ln -s ~/far linked`)
	spec.Task.Outputs = job.Text(shellglob.Word("**/*.pt") + " " + shellglob.Word("a/b") + " " + shellglob.Word("linked/*"))
	c.submit(c.freeze("code"), spool.Settings{Slots: 1}, spec)
	c.awaitEnd()
	results := resultsDir + "t1." + c.records[entry(1)].Job
	c.equal("outputs", c.read(results+"/top.pt")+c.read(results+"/a/b/*")+c.read(results+"/linked/w"), "1\n2\n4\n")
	c.equal("the rest", c.read(results+".work/a/*")+c.read(results+".work/code")+c.read("far/w")+c.read(results+"/fleet.log"), "3\n4\n")
}

func TestEachAttemptInASharedFolderGetsItsInputs(t *testing.T) {
	c := newHost(t).connect()
	spec := taskSpec(1, `cat a/in a/state common log >>~/seen; echo >>~/seen; rm -r a/in common; echo used >a/state; printf + >>log; false`)
	spec.Task.Shared = &job.SharedFolder{Inputs: job.Words{"a"}, CommonInputs: job.Words{"common", "log"}}
	code := c.freeze("a/in", "a/state", "common", "log")
	code.KeepInputs = true
	c.submit(code, spool.Settings{Slots: 1, Retries: 1}, spec)
	c.awaitEnd()
	c.equal("what the attempts saw", c.read("seen"), "a/ina/statecommonlog\na/ina/statecommonlog+\n")
}

func TestATaskWhoseCodeIsGoneFailsAndSaysSo(t *testing.T) {
	c := newHost(t).connect()
	c.submit(nil, spool.Settings{Slots: 1}, taskSpec(1, "true"))
	c.awaitEnd()
	c.equal("state", c.states(1), "failed")
	c.equal("log", fmt.Sprint(strings.Contains(c.read(resultsDir+"*/fleet.log"), "--retry-failed")), "true")
}

func TestPackedRecordsStillKeepATaskFromRunningTwice(t *testing.T) {
	h := newHost(t)
	h.connect()
	h.write(spoolDir+"packed", fmt.Sprintf("./%[1]s:queued\n./%[1]s:running 0123456789ab 1 - -\n./%[1]s:done 0 2\n./%[2]s:queued\n./%[2]s:cancelled\n",
		entry(1), entry(2)))
	c := h.connect()
	c.submit(h.freeze(), spool.Settings{Slots: 1}, taskSpec(1, gated), taskSpec(2, gated))
	c.awaitEnd()
	h.equal("states", c.states(2)+h.read("starts")+h.read(spoolDir+"packed"), "done cancelled")
}

// The host has restarted under version 1, after the first task had ended and before its runner had recorded that.
func TestAnOldSpoolIsUpgradedByTheFirstSettings(t *testing.T) {
	const id = "0123456789ab"
	h := newHost(t)
	code := h.freeze()
	oldTask := "# t\ntask_folder='it'\\''s'\ntask_workdir='.'\ntask_outputs=''\\''o'\\''* '\nbare_command='false'\ntask_kind=process\n"
	for name, text := range map[string]string{
		"id":                         "1 00000000cafe\n",
		"settings":                   "retries=0\n",
		"editions/" + codeID + ".sh": "frozen='" + code.Stage.FrozenDir() + "' image= as_user=1:1 task_umask=0022\n",
		"running/" + entry(1).String() + "+" + id: oldTask,
		"records/" + entry(1).String():            "queued\nrunning " + id + " 1 - -\n",
		"work/" + id + "/out":                     "result",
		"queue/" + entry(2).String():              oldTask,
		"records/" + entry(2).String():            "queued\n",
	} {
		h.write(spoolDir+name, text)
	}
	h.write("v1/jobs/"+id+"/exit", "0 2\n")
	h.write("v1/jobs/"+id+"/log", "printed ")

	c := h.connect()
	c.ask(spool.Orders{})
	h.equal("after a look", h.read(spoolDir+"id")+c.states(2)+fmt.Sprint(c.about.CodeIDs), "1 00000000cafe\nrunning queued[c0de]")

	c.submit(nil, spool.Settings{Slots: 1})
	c.awaitEnd()
	h.equal("after settings", h.read(spoolDir+"id")+c.states(2), "2 00000000cafe\ndone cancelled")
	h.equal("the waiting task is to be queued again", fmt.Sprint(c.records[entry(2)].Outdated), "true")
	h.equal("results", h.read(resultsDir+"it's."+id+"/[^.]*"), "printed result")
}

func TestATasksLogKeepsTheOrderOfBothStreams(t *testing.T) {
	c := newHost(t).connect()
	c.submit(c.freeze(), spool.Settings{Slots: 1}, taskSpec(1, "for n in $(seq 200); do echo out; echo err >&2; done"))
	c.awaitEnd()
	c.equal("log", c.read(resultsDir+"t1.*/fleet.log"), strings.Repeat("out\nerr\n", 200))
}

func TestACheckpointLastsAcrossAttemptsAndAnEmptyOneGoes(t *testing.T) {
	c := newHost(t).connect()
	counting := taskSpec(1, `printf + >>$FLEET_CHECKPOINT/n; [ $(cat $FLEET_CHECKPOINT/n) = ++ ]`)
	c.submit(c.freeze(), spool.Settings{Slots: 1, Retries: 1}, counting, taskSpec(2, "test -d $FLEET_CHECKPOINT"))
	c.awaitEnd()
	c.equal("states", c.states(2), "failed done")
	c.equal("on record", fmt.Sprint(c.records[entry(1)].HasCheckpoint, c.records[entry(2)].HasCheckpoint), "true false")
	left, _ := filepath.Glob(filepath.Join(c.home, resultsDir, "*.checkpoint"))
	c.equal("checkpoints", fmt.Sprint(len(left), c.read(resultsDir+"*.checkpoint/n")), "1++")
}
