package jobnames

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/internal/job"
)

func mine(names ...string) (jobs []job.Job) {
	for _, name := range names {
		jobs = append(jobs, job.Job{Name: name, Mine: true})
	}
	return jobs
}

func TestAListReplacesAndAStartAdds(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	first := NewSeen()
	first.Listed("gpu1", append(mine("a", "$(id)", "two words", "-f"), job.Job{Name: "bobs"}))
	first.Listed("gpu2", mine("b"))
	first.Listed("gpu3", mine("c"))
	first.Save()

	second := NewSeen()
	second.Started("gpu1", mine("new"))
	second.Listed("gpu2", nil)
	second.Save()
	if got := fmt.Sprint(Load()); got != "map[gpu1:[new a] gpu3:[c]]" {
		t.Errorf("got %s", got)
	}
}
