package slurmlist

import (
	"fmt"
	"strings"
	"testing"
)

// The lines of a submission are its format of version 1, which every later fleet must read.
func TestStatesFromTheQueueAndTheMarks(t *testing.T) {
	const kept = "al/p/slurm/batch-b/1"
	queue := func(state string) string {
		return "queue 7|0|" + state + "|n1|Resources|/home/al/projects/" + kept + "\n"
	}
	const id, ran = "id " + kept + " 7\n", "marks/0.run:900 n1 0,1\n"
	for _, c := range []struct{ before, marks, want string }{
		{id + queue("PENDING"), "", "pending - waiting: Resources"},
		{id + queue("RUNNING"), ran + "marks/0.end:0 950 \n", "done 0 "},
		{id + queue("COMPLETED"), ran, "running - "},
		{id + queue("CANCELLED"), ran + "marks/0.end:0 950 \n", "done 0 "},
		{id + queue("OUT_OF_MEMORY"), ran + "marks/0.end:137 950 \n", "failed 137 ended by Slurm: out of memory"},
		{id + queue("PENDING"), ran + "marks/0.end:143 950 PREEMPTED\n", "pending - waiting: Resources"},
		{id + queue("FAILED"), "", "failed - it could not start"},
		{id, ran + "marks/0.end:0 950 TIMEOUT\n", "failed 124 ended by Slurm at its time limit"},
		{id, ran + "marks/0.end:0 950 PREEMPTED\n", "failed - preempted"},
		{id, ran + "seen:7|0|NODE_FAIL\n", "failed - its node went down"},
		{id, ran, "failed - lost"},
		{id, ran + "marks/0.why:TIMEOUT\n", "failed 124 ended by Slurm at its time limit"},
		{id, ran + "marks/0.stop:10\nmarks/0.end:143 950 CANCELLED\n", "stopped 143 "},
		{id, ran + "marks/0.stop:10\nmarks/0.end:137 950 CANCELLED\n", "stopped 137 killed, since it did not end"},
		{id + queue("FAILED"), ran + "marks/0.why:OUT_OF_MEMORY\nmarks/0.end:137 950 \n", "failed 137 ended by Slurm: out of memory"},
		{id + queue("CANCELLED"), ran + "marks/0.why:OUT_OF_MEMORY\n", "failed - ended by Slurm: out of memory"},
		{id + "silent 1 timed out\n", ran, "unknown - "},
		{id + strings.Replace(queue("RUNNING"), "7|", "8|", 1), "", "stopped - cancelled before it started"},
		{"", "", "pending - being submitted"},
		{queue("RUNNING"), "", "running - "},
	} {
		l := parseList("login al\nnow 1000\n" + c.before + "submission " + kept + "\n" +
			`record:{"version":1,"owner":"al","project":"p","service":"b","array":true,"created":"2026-01-01T00:00:00Z"}` + "\nbegun:800\n" +
			`names:{"job":"0123456789ab","name":"al_b_x","task":"aa","folder":"x"}` + "\n" + c.marks)
		task, code := l.describe(l.submissions[0], "al").Tasks[0], "-"
		if task.ExitCode != nil {
			code = fmt.Sprint(*task.ExitCode)
		}
		if got := fmt.Sprint(task.State, " ", code, " ", task.Note); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s%s: got %q, want %q", c.before, c.marks, got, c.want)
		}
	}
}
