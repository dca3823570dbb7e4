package direct

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/job"
)

func TestAJobsContainersAndRecordAreListedAsOne(t *testing.T) {
	container := func(number int64, state job.State) job.Job {
		return job.Job{
			ID: "a", Handle: fmt.Sprint("c", number), Kind: job.KindContainer, Managed: true, Mine: true, State: state, Created: time.Unix(number, 0),
		}
	}
	record := func(state job.State) job.Job {
		return job.Job{ID: "a", Handle: "record", Kind: job.KindProcess, WillRunAs: job.KindContainer, Managed: true, Mine: true, State: state}
	}
	failed, colleagues := container(1, job.Failed), container(2, job.Done)
	colleagues.Mine = false
	for want, listed := range map[string][]job.Job{
		"pending c1,record":     {failed, record(job.Pending)},
		"running c1,c2":         {container(2, job.Running), failed, record(job.Pending)},
		"done c1,c2":            {container(2, job.Done), failed, record(job.Pending)},
		"failed c1,c2":          {container(2, job.Failed), failed},
		"stopped c1,record":     {failed, record(job.Stopped)},
		"failed c1; done c2":    {failed, colleagues},
		"running c1; failed c2": {container(1, job.Running), container(2, job.Failed)},
	} {
		var got []string
		for _, j := range joinAttempts(listed) {
			got = append(got, string(j.State)+" "+strings.Join(job.Handles(j.Parts()), ","))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
