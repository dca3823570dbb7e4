//go:build linux

package usage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// counts returns "KEY JOBS RUNNING" for each row, in the order of their keys.
func counts(rows []row, keys ...string) string {
	var all []string
	for _, key := range keys {
		for _, r := range rows {
			if r.Key == key {
				all = append(all, fmt.Sprint(key, " ", r.Jobs, " ", r.Running))
			}
		}
	}
	return fmt.Sprint(len(rows), " rows: ", strings.Join(all, ", "))
}

// addPast gives login a ledger of so many jobs on 2 cards, each of half an hour, which ended so many days ago.
func addPast(t *testing.T, host *lab.Host, login, project string, jobs, days int) {
	t.Helper()
	ended := time.Now().UTC().AddDate(0, 0, -days)
	line := fmt.Sprintf(`{"version":1,"job":"%s%d-&","user":%q,"project":%q,"gpus":2,"fraction":1,"started":%q,"ended":%q,`+
		`"utilization":80,"state":"done"}`, login, days, login, project, ended.Add(-30*time.Minute).Format(time.RFC3339), ended.Format(time.RFC3339))
	host.Run(t, login, fmt.Sprintf(`seq %d | sed 's|.*|%s|' >>"$HOME/.fleet/$(id -un)@$(hostname)/v1/ledger"`, jobs, line))
}

func TestUsageCountsEverybodysJobsOnce(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1, SharedHome: "usage"}, lab.HostSpec{GPUs: 1, SharedHome: "usage"})
	first, second := hosts[0], hosts[1]
	alice, bob := newUser(t, "alice", "vision", hosts...), newUser(t, "bob", "speech", hosts...)
	alice.OK("usage").Says("no job of fleet's has had a card")

	bob.OK("on", first.Name, "run", "--", "true")
	user.Eventually(t, "the job has ended", func() bool { return counts(ask(alice, "usage").Usage, "bob") == "1 rows: bob 1 0" })
	addPast(t, first, "bob", "=speech", 1000, 40) // far more than is published after each job
	addPast(t, first, "bob", "speech", 10, 2)
	bob.OK("on", first.Name, "run", "--detach", "--name", "long", "--", "sleep", "600")
	alice.OK("on", second.Name, "run", "--detach", "--share", "6G", "--", "sleep", "600")
	alice.OK("on", first.Name, "run", "--queue", "--name", "next", "--", "sleep", "600")
	equal(t, "waiting", ask(alice, "availability").Hosts[0].Waiting, "1")
	alice.OK("availability").Says("1 job of alice", "1 job waiting")
	time.Sleep(time.Second)
	bob.OK("stop", "long")
	user.Eventually(t, "alice's job has its turn", func() bool {
		return counts(ask(alice, "usage").Usage, "alice", "bob") == "2 rows: alice 2 2, bob 12 0"
	})

	for _, asker := range []*user.User{alice, bob} {
		year := ask(asker, "usage", "--since", "365d").Usage
		equal(t, "a year", counts(year, "alice", "bob"), "2 rows: alice 2 2, bob 1012 0")
		equal(t, "bob's year", fmt.Sprintf("%.0f h at %.0f%%", year[0].GPUHours, *year[0].Utilization), "1010 h at 80%")
		equal(t, "alice has waited", year[1].MeanWaitSeconds > 0 && year[1].GPUHours > 0, "true")
	}
	twoNames := fmt.Sprintf("%[1]s,alice@%[1]s,%[2]s", first.Name, second.Name)
	equal(t, "by host", counts(ask(alice, "on", twoNames, "usage", "--by", "host").Usage, first.Name, second.Name),
		fmt.Sprintf("2 rows: %s 13 1, %s 1 1", first.Name, second.Name))
	alice.OK("usage", "--since", "365d", "--by", "project", "--csv").Says("project,gpu_hours,utilization,jobs,", "\n'=speech,1000,80,1000,0,0\n")
	alice.OnTerminal("usage").Wait().Exits(0).Says("GPU-HOURS", "████████████████████", "10.0 GPU-hours in 14 jobs")

	first.Run(t, "root", "rm -r /var/tmp/fleet/ledgers /var/tmp/fleet/histories")
	equal(t, "bob's own after a wipe", counts(ask(bob, "usage", "--since", "365d").Usage, "bob"), "2 rows: bob 1012 0")
	bob.Fleet("on", first.Name, "run", "--queue", "--", "true").Exits(0)
	user.Eventually(t, "bob's next start publishes it again", func() bool {
		return counts(ask(alice, "usage", "--since", "365d").Usage, "bob") == "2 rows: bob 1012 0"
	})

	second.StopSSHD(t)
	partial := alice.Fleet("usage")
	partial.Says("these figures leave out "+second.Name, "on 1 host")
	equal(t, "it does not pass for whole", partial.Code != 0, "true")
	alice.Fleet("usage", "--by", "card").Exits(2).Says("user, project or host")
	alice.Fleet("usage", "--since", "30").Exits(2).Says("30d")
}

func TestOtherLoginsFilesSpoilNoTally(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newUser(t, "alice", "vision", host)
	host.Run(t, "bob", `umask 0; for dir in ledgers histories samples; do
		mkdir -p /var/tmp/fleet/$dir && cd /var/tmp/fleet/$dir
		mkfifo pipe; mkdir folder; ln -s /dev/zero link; head -c 300000 /dev/urandom >noise
		printf '{"version":1,"job":"j","user":"x","gpus":9999999,"fraction":1,"ended":"2999-01-01T00:00:00Z"}' >boast
	done`)
	alice.OK("run", "--detach", "--", "sleep", "600")
	equal(t, "usage", counts(ask(alice, "usage").Usage, "alice"), "1 rows: alice 1 1")
	alice.OK("availability").Says("alice")
}
