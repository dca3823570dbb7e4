//go:build linux

package results_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// copiesOf returns the contents of the distinct files on the host that are, or once were, alice's train.sh.
func copiesOf(t *testing.T, host *lab.Host) string {
	t.Helper()
	return host.Run(t, "root", `grep -rl '^# version' /home/alice/.fleet/*/v1/projects 2>/dev/null | xargs -r stat -c '%i %n' 2>/dev/null |
		sort -u -k 1,1 | cut -d ' ' -f 2 | xargs -r sed -n 's/^# version //p' 2>/dev/null | sort | xargs`)
}

func TestOneCopyOfEachVersionStaysUntilClean(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(newUser(t, host), "project")
	awaitCopies := func(want string) {
		t.Helper()
		user.Eventually(t, "the host has the versions "+want, func() bool { return copiesOf(t, host) == want })
	}
	alice.Write("train.sh", "# version 1\n")
	alice.OK("run", "--", "true")
	alice.Fleet("run", "--", "echo weights >model; sleep 1; exit 3").Exits(3)
	alice.OK("run", "--image", "lab/cuda", "--", "true")
	alice.OK("run", "--", "sed -i s/1/edited/ train.sh")
	awaitCopies("1 edited")

	alice.Write("train.sh", "# version 2\n")
	id := ask(alice, "run", "-d", "--name", "long", "--image", "lab/cuda", "--", "sleep", "1d").Hosts[0].Jobs[0].ID
	host.Run(t, "alice", "docker restart -t 0 long && sleep 3")
	equal(t, "the code after a restart", host.Run(t, "alice", "docker exec long cat train.sh"), "# version 2")
	alice.OK("clean")
	equal(t, "copies after a clean", copiesOf(t, host), "2 2 edited")
	host.Run(t, "alice", `digest=$(docker inspect -f '{{index .Config.Labels "fleet.code"}}' long) &&
		grep 'version 2' .fleet/*/v1/projects/*/*/code/"$digest"/train.sh`)

	alice.OK("kill", id)
	awaitCopies("2 edited")
	alice.OK("fetch")
	fetched := readOnly(t, alice, "results/*/deploy-*/model") + readOnly(t, alice, "results/*/deploy-*/train.sh")
	equal(t, "what the jobs wrote", fetched, "weights\n# version edited\n")
	alice.OK("clean", "--results")
	equal(t, "copies after the last clean", copiesOf(t, host), "")
}
