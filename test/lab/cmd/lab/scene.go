package main

import (
	"io/fs"
	"os"
	"os/exec"
	"strconv"

	"github.com/fleet/fleet/test/lab"
)

// startHosts boots three hosts on which bob is already at work. They end with the program.
func startHosts(t lab.T) []*lab.Host {
	older, newer := lab.ComposeV1, lab.ComposePlugin
	if !lab.HasCompose(older) {
		older = lab.ComposeStandalone
	} else if !lab.HasCompose(newer) {
		newer = older
	}
	hosts, err := lab.Boot(
		lab.HostSpec{Name: "gpu1", GPUs: 4, Docker: true, Compose: newer},
		lab.HostSpec{Name: "gpu2", GPUs: 4, Docker: true, Compose: older, Model: "NVIDIA L40S", MemoryMiB: 46068},
		lab.HostSpec{Name: "gpu3", GPUs: 4, Docker: true, Compose: newer, Minors: []int{3, 2, 1, 0}, DefaultRuntimeNvidia: true},
	)
	check(t, err)

	hosts[0].StartProcess(t, "bob", 1, "python", 30500)
	hosts[0].SetCard(t, 1, func(card *lab.Card) { card.Utilization = 97 })

	pid, err := strconv.Atoi(hosts[2].Run(t, "bob", "docker run -d --name bob_notebook --gpus device=0 lab/cuda sleep 365d >/dev/null && "+
		"docker inspect --format '{{.State.Pid}}' bob_notebook"))
	check(t, err)
	hosts[2].AddProcess(t, pid, 0, "python3", 6200)
	return hosts
}

// copyExamples gives login its own copy of examples/, as the checkout may be closed to it.
func copyExamples(t lab.T, login string) (dir string) {
	dir = lab.Home(login) + "/examples"
	examples := os.DirFS("examples")
	if _, err := fs.Stat(examples, "train"); err != nil {
		t.Fatalf("examples/train is not here; run this from the root of the checkout")
	}
	check(t, os.CopyFS(dir, examples))
	check(t, exec.Command("chown", "-R", login+":", dir).Run())
	return dir
}

// attach connects a command to the terminal.
func attach(cmd *exec.Cmd) *exec.Cmd {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	for _, name := range []string{"TERM", "COLORTERM", "NO_COLOR"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}
