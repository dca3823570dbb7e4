//go:build linux

package rollout_test

import "testing"

func TestAHungPullIsLeftBehindAndOneThatTalksIsNot(t *testing.T) {
	hosts := borrow(t, 3)
	u := newProject(t, "alice", idle+"pull = 'always'\npull_timeout = 3", hosts...)
	u.OK("on", hosts[1].Name, "rollout", "tf", "--pull", "never")
	old := running(t, hosts[1])
	hosts[0].Before(t, "docker", `[ "$2" != pull ] || exit 0`)
	hosts[1].Before(t, "docker", `[ "$2" != pull ] || exec sleep 1d`)
	hosts[2].Before(t, "docker", `[ "$2" != pull ] || { for n in $(seq 50); do echo "layer $n"; sleep 0.1; done; exit; }`)

	result := u.Fleet("rollout", "tf", "--json").Exits(1).Says("said nothing for 3s", "--pull-timeout")
	equal(t, "hosts", outcome(result), "[ok:new failed:old ok:new]")
	equal(t, "the container of the hung host", running(t, hosts[1]), old)
}
