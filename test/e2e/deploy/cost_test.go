//go:build linux

package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

// noteProgramsRun puts a stand-in for every program in /noted, which notes its name and then runs it.
const noteProgramsRun = `mkdir -m 755 /noted && cd /noted &&
printf '%s\n' '#!/bin/sh' 'echo "${0##*/}" >>/tmp/ran; exec "/usr/bin/${0##*/}" "$@"' >.note && chmod 755 .note &&
python3 -c 'import os; [os.symlink(".note", name) for name in os.listdir("/usr/bin")]'`

func TestALookCostsTheSameForSixtyContainersAsForSix(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true, RC: "PATH=/noted:$PATH"})[0]
	host.Run(t, "root", noteProgramsRun)
	u := newProject(t, "alice", host)
	// Only every sixth is started, which is dear. A look inspects the others all the same.
	programsWith := func(from, to int) string {
		host.Run(t, "bob", fmt.Sprintf(`for n in $(seq %d %d); do
			if [ $((n %% 6)) = 0 ]; then verb='run -d'; else verb=create; fi
			docker $verb --network none --name "bob_${n}_train" --gpus device=1 lab/base sleep 1d || exit
		done`, from, to))
		cards := ask(u, "--connect-timeout", "2m", "availability").Hosts[0].GPUs
		equal(t, "holders", []int{len(cards[0].Holders), len(cards[1].Holders)}, fmt.Sprint([]int{0, to / 6}))
		return host.Run(t, "root", "sort /tmp/ran | xargs && rm /tmp/ran")
	}
	few := programsWith(1, 6)
	if strings.Count(few, "docker") != 2 {
		t.Errorf("a look should run docker twice, and ran: %s", few)
	}
	equal(t, "the programs run for 60", programsWith(7, 60), few)
	equal(t, "remote commands for two looks", strings.Count(host.SSHLog(t), "Starting session"), "2")
}
