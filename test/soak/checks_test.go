//go:build linux

package soak_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab/user"
)

// TestEachCheckCanFail does by hand what a faulty fleet would do, and wants the soak to name the promise that this breaks.
func TestEachCheckCanFail(t *testing.T) {
	w := newWorld(t)
	h := w.hosts["gpu4"]
	s := &step{number: 1}
	good := &launch{token: "alice-1a", login: "alice", step: s, group: "run", life: forever, codeFile: "code/version", maxStarts: 1}
	args := append([]string{"run", "--detach", "--gpu-ids", "0"}, good.commandLine(".")...)
	s.commands = []*command{{step: s, login: "alice", hosts: []string{h.Name}, args: args, launch: good}}
	w.take(s)
	user.Eventually(t, "the job is up", func() bool { return h.Command("root", "grep -qx up "+witnessDir+"/runs/alice-1a.*").Run() == nil })
	w.checkPromises(s)

	startByHand := func(token string, card int) {
		w.launches[token] = &launch{token: token, login: "bob", step: s, codeFile: "-", maxStarts: 1}
		count := h.countRuns(token+".") + 1
		must(t, h.Command("bob", fmt.Sprintf(`CUDA_VISIBLE_DEVICES=%d setsid -f sh %s/job.sh %s %s - - '' >/dev/null 2>&1
			until [ "$(cat %[2]s/runs/%[3]s.* | grep -cx up)" = %[5]d ]; do sleep 0.1; done`, card, witnessDir, token, forever, count)).Run())
	}
	asAlice := func(script string) func() { return func() { h.Run(t, "alice", script) } }
	const frozen = ".fleet/*/v1/projects/*/*/deploys/*/files"
	w.timeout = 0
	for _, sabotage := range []struct {
		promise int
		says    string
		do      func()
	}{
		{1, "is held by job alice-1a", func() { startByHand("bob-on-her-card", 0) }},
		{2, "shown as free under", func() {
			startByHand("bob-unclaimed", 1)
			w.readRuns()
			w.checkLook(w.availability("alice", longTimeout, h.Name))
		}},
		{3, "the colleague's /tmp/carol", func() { must(t, os.Remove(h.Path("/tmp/carol"))) }},
		{4, "has had", asAlice("cd " + frozen + " && echo other >code/version")},
		{4, "wrote is gone", asAlice("rm " + frozen + "/result.*")},
		{5, "has started more often", func() { startByHand("bob-unclaimed", 2) }},
		{5, "nobody had asked for that", asAlice("pkill -KILL -u alice -f '^sh /srv|^sleep'; while pgrep -u alice -x sleep; do :; done")},
		{6, "ssh works, but fleet says", func() {
			h.Before(t, "head", "exit 1")
			w.checkLook(w.availability("alice", longTimeout, h.Name))
			h.Run(t, "root", "rm /usr/local/bin/head")
		}},
		{7, "the secret is in", func() { must(t, os.WriteFile(h.Path("/tmp/env"), []byte(secret), 0o644)) }},
		{7, "text was run as a command", asAlice("touch " + injected)},
		{7, "on a command line", func() { h.Run(t, "alice", "sleep 1; : "+secret) }},
		{8, "is reported as ok", func() {
			w.checkOthersWereServed(&step{fault: fault{kind: sshdDown, host: h.Name}})
		}},
		{9, "has never started", func() {
			w.launches["bob-forgotten"] = &launch{token: "bob-forgotten", login: "bob", step: s, wasQueued: true}
			w.awaitTurns()
		}},
		{10, "still runs", func() { w.awaitNoProcess(h) }},
	} {
		var found []string
		w.onBreach = func(promise int, how string) { found = append(found, fmt.Sprint(promise, ": ", how)) }
		sabotage.do()
		w.checkEvidence(s)
		isNamed := func(breach string) bool {
			return strings.HasPrefix(breach, fmt.Sprint(sabotage.promise, ": ")) && strings.Contains(breach, sabotage.says)
		}
		if !slices.ContainsFunc(found, isNamed) {
			t.Errorf("want promise %d broken with %q, got %q", sabotage.promise, sabotage.says, found)
		}
	}
}
