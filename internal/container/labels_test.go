package container

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/internal/job"
)

func TestAKilledContainerTellsWhy(t *testing.T) {
	for _, c := range []struct {
		state string
		marks StopMarks
		want  string
	}{
		{`"exit_code":137,"out_of_memory":true`, StopMarks{}, "failed 137 killed for lack of memory"},
		{`"exit_code":0,"out_of_memory":true`, StopMarks{}, "done 0 "},
		{`"exit_code":137`, StopMarks{Stopped: true}, "stopped 137 killed, since it did not end when asked to"},
		{`"exit_code":137`, StopMarks{Stopped: true, Killed: true}, "stopped 137 "},
		{`"exit_code":143`, StopMarks{Stopped: true}, "stopped 143 "},
		{`"exit_code":137`, StopMarks{TimedOut: true}, "failed 124 "},
	} {
		inventory := ParseInventory([]string{`container {"id":"a","status":"exited",` + c.state + "}"})
		j := inventory.Describe(inventory.Containers[0], job.NewPerson("ann", ""), c.marks)
		if got := fmt.Sprint(j.State, " ", *j.ExitCode, " ", j.Note); got != c.want {
			t.Errorf("%s with %+v: got %q, want %q", c.state, c.marks, got, c.want)
		}
	}
}
