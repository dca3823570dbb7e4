//go:build linux

package run_test

import (
	"regexp"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestRanksShareASecretThatNoOtherJobHas(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", hosts...)
	secrets := func() []string {
		output := alice.OK("run", "--nodes", "2", "--", "echo secret=$FLEET_JOB_SECRET").Stdout
		found := regexp.MustCompile(`secret=\w{26,}`).FindAllString(output, -1)
		if len(found) != 2 {
			t.Fatalf("want a secret from each rank in %s", output)
		}
		return found
	}
	first, second := secrets(), secrets()
	equal(t, "the other rank's", first[1], first[0])
	equal(t, "two jobs have the same", first[0] == second[0], "false")
}
