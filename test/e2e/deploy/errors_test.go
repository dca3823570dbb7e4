//go:build linux

package deploy_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func oneError(t *testing.T, result user.Result, code int, texts ...string) {
	t.Helper()
	result.Says(texts...)
	if result.Code != code || strings.Count(result.Stderr, "fleet: error:") != 1 || strings.Count(result.Stderr, "fleet: hint:") != 1 {
		t.Errorf("want one error, one hint and exit code %d, not %d: %s", code, result.Code, result)
	}
}

func TestMistakesAreRefusedBeforeAnyHostIsTouched(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	for _, c := range []struct{ file, content, line, says string }{
		{line: "deploy trian", says: `did you mean "train"?`},
		{line: "deploy serve", says: "its services are: train"},
		{line: "deploy train --script fti", says: "did you mean --script fit?"},
		{line: "deploy", says: "needs SERVICE"},
		{line: "deploy train fit", says: `does not take the argument "fit"`},
		{line: "deploy train --gpus 0", says: "--gpu-ids"},
		{line: "deploy train --gpus 0,1", says: "--gpu-ids"},
		{line: "deploy train --gpu-memory 20", says: "20G"},
		{line: "deploy train --no-gpu --gpus 2", says: "--no-gpu"},
		{line: "deploy train --dryrun", says: "did you mean --dry-run?"},
		{line: "deploy train --epochs 3", says: "after '--'"},
		{line: "deploy train -e UNSET", says: "no such variable"},
		{line: "deploy train -e CUDA_VISIBLE_DEVICES=1", says: "--gpu-ids"},
		{line: "deploy train -f nothing.yml", says: "nothing.yml"},
		{line: "delpoy train", says: "did you mean deploy?"},
		{line: "on machnies ps", says: "did you mean the group machines?"},
		{line: "on cluster ps", says: "the groups are: machines"},
		{line: "on , ps", says: "has no hosts"},
		{line: "on machines excluding gpu99 ps", says: "matches none"},
		{line: "stop train on gpu1", says: "hosts come first"},
		{line: "fetch excluding gpu1", says: "hosts come first"},
		{line: "free on machines", says: "hosts come first"},
		{line: "-H -oProxyCommand=x ps", says: "starts with a dash"},
		{line: "on gpu[1-100001] ps", says: "more than 100000"},
		{line: "--config nothing.toml ps", says: "nothing.toml"},
		{line: "logs --grep (", says: "--grep"},
		{line: "clean --older-than 7", says: "7d"},
		{line: "stop", says: "needs JOBS"},
		{"fleet.toml", "[groups]\nmachines = [gpu1]", "ps", "fleet.toml, line 2"},
		{"fleet.toml", "[groups]\nlab = ['gpu1']", "ps", "fleet on lab"},
		{"fleet.toml", "[deploy]\ndocker_dir = 'ops'", "deploy train", "no compose file in"},
		{"docker/docker-compose.yml", "services:\n\ttrain: {}", "deploy train", "docker/docker-compose.yml is not a valid compose file: line 2"},
		{"docker/docker-compose.yml", plainService + "    env_file: .env\n", "deploy train", "env_file docker/.env"},
		{".fleetignore", "*.py", "deploy train --script fit", ".fleetignore"},
	} {
		alice := newProject(t, "alice", host)
		if c.file != "" {
			alice.Write(c.file, c.content)
		}
		oneError(t, alice.Fleet(strings.Fields(c.line)...), 2, c.says)
		if failure := user.Decode[document](alice.Fleet(append([]string{"--json"}, strings.Fields(c.line)...)...)); failure.Schema != 1 || failure.Error == nil {
			t.Errorf("%s: the JSON has no error: %+v", c.line, failure)
		}
	}
	if log := host.SSHLog(t); strings.Contains(log, "Accepted") {
		t.Errorf("the host was logged in to:\n%s", log)
	}
}

func TestWhatAHostLacksIsNamed(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 2, Docker: true}, lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposePlugin, NoToolkit: true})
	for i, says := range []string{"no Docker is installed", "no Compose is installed", "NVIDIA Container Toolkit"} {
		alice := newProject(t, "alice", hosts[i])
		oneError(t, alice.Fleet("deploy", "train", "--script", "fit"), 1, hosts[i].Name, says)
		equal(t, "cards afterwards", states(alice), "ff")
	}
	equal(t, "containers left", hosts[2].Run(t, "root", "docker ps -aq"), "")
	hosts[2].StopDocker(t)
	oneError(t, newProject(t, "alice", hosts[2]).Fleet("deploy", "train"), 1, "not running")

	good := borrow(t, newHost)
	alice := newProject(t, "alice", hosts[0], good)
	alice.Fleet("deploy", "train", "--script", "fit", "-n", "1").Exits(1).Says("started 1 job", "1 host failed")
	alice.Fleet("on", good.Name+","+good.Name+":1", "deploy", "train", "--script", "fit", "-n", "1").Exits(3).Says("started 1 job")
}

func TestWhatOnlyTheHostCanTell(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		alice.Write("scripts/fit.py", "import torch\n")
		holdStartsUntilTheEnd(t, host)
		oneError(t, alice.Fleet("deploy", "train", "--script", "fit", "-n", "2"), 1, "died at once, with exit code 1", "No module named 'torch'")
		equal(t, "cards afterwards", states(alice), "ffff")

		alice.Write(".env", `KEY="`+secret)
		alice.Fleet("deploy", "train", "--no-gpu").Omits(secret)
		alice.Write(".env", "")

		alice.Write("docker/docker-compose.yml", plainService+"    volums: []\n")
		oneError(t, alice.Fleet("deploy", "train"), 1, "Compose refuses the project", "volums")
		alice.Write("docker/docker-compose.yml", "services:\n  train:\n    build: {context: ., dockerfile: Missing}\n")
		oneError(t, alice.Fleet("deploy", "train"), 1, "there is no docker/Missing")
	})
}
