//go:build linux

package env_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestABatchHasTheValuesThatComposeGives(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, compose5Host)[0]
	alice := newProject(t, "", host)
	want := withRandomValues(t, alice)
	alice.Write(".env", alice.Read(".env")+"SCRIPT=$PWD/show.py\n")
	const command = `command = 'cd / && mkdir -p "$V_MODELS" && python3 "$SCRIPT"'` + "\n"
	for name, keys := range map[string]string{"bare": "", "image": "image = 'lab/base'\nnetwork = 'none'\n"} {
		alice.Write(name+".toml", command+keys)
		alice.OK("batch", name+".toml")
		sameValues(t, name, taskLogs(t, alice, name), 1, want)
	}

	alice.Write(".env", `OPEN="quote`)
	alice.OK("batch", "bare.toml", "--status")
	alice.OK("batch", "bare.toml", "--cancel")
}

func TestSlurmJobsHaveTheValuesThatComposeGives(t *testing.T) {
	t.Parallel()
	cluster := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 2})
	alice := newProject(t, "[hosts."+cluster.Login.Name+"]\nscheduler = 'slurm'\n", cluster.Login)
	want := withRandomValues(t, alice)
	alice.Write(".env", alice.Read(".env")+"SCRIPT=$PWD/show.py\n")
	const command = `cd / && python3 "$SCRIPT"`
	alice.Write("b.toml", "command = '"+command+"'\n")
	batch := alice.Start("batch", "b.toml")
	sameValues(t, "run", alice.OK("run", "--", command).Stdout, 1, want)
	batch.Wait().Exits(0)
	sameValues(t, "batch", taskLogs(t, alice, "b"), 1, want)
}

func TestABatchLeavesPrivateFilesAndItsTasksDoNotDependOnThat(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, compose5Host)[0]
	alice := newProject(t, "", host)
	for _, dir := range []string{".", "image", "data", "more"} {
		writePrivateFiles(alice, dir)
	}
	alice.Write("data/set.csv", "")
	alice.Write("image/Dockerfile", "FROM lab/base\nCOPY . /app\n")
	alice.Write("b.toml", "build = 'image'\nnetwork = 'none'\ninputs = ['data', 'more/*']\ncommand = 'find . /app -type f | sort | xargs'\n")

	alice.OK("batch", "b.toml", "--dry-run").Says("would upload 2 files", "  data/set.csv", "image/.env.local (env file)")
	alice.OK("batch", "b.toml")
	equal(t, "the task's files", taskLogs(t, alice, "b"), "./data/set.csv ./image/Dockerfile /app/Dockerfile\n")
	equal(t, "private files on the host", host.FilesHolding(t, strings.TrimSpace(privateText)), "")

	// Stored batches have tasks that were sent these.
	receipt := alice.Read("results/b/b/.fleet-task.json")
	alice.Write(".fleetignore", "!.env.local\n!.git\n!py311\n!__pycache__\n!.aws\n")
	alice.OK("batch", "b.toml")
	equal(t, "the finished task", alice.Read("results/b/b/.fleet-task.json"), receipt)
}
