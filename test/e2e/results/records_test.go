//go:build linux

package results_test

import (
	"os"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestContainersRunAgainAsTheyWere(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true, Compose: lab.ComposePlugin})[0]

	t.Run("image", func(t *testing.T) {
		u := newProject(newUser(t, host), "image")
		host.Run(t, "alice", "docker tag lab/cuda lab/moving")
		u.Write("train.sh", `echo "one $IMAGE $WHERE" | tee -a out/all "$FLEET_OUT/own"`)
		u.Write("data/x", "")
		u.Write("sweep.toml", "image = 'lab/moving'\ncommand = 'mkdir -p out; ls /in; sh train.sh'\nvolumes = ['./data:/in']\n"+
			"env = {WHERE = '$FLEET_OUT/{n}'}\n[matrix]\nn = [1]\n")
		u.OK("run", "--name", "first", "--image", "lab/moving", "--", "sh", "train.sh")
		u.OK("batch", "sweep.toml")
		u.Write("train.sh", "echo two")
		host.Run(t, "alice", "docker commit -c 'ENV IMAGE=moved' $(docker create lab/cuda true) lab/moving")

		u.OK("rerun", "first", "--name", "second").Says("one").Omits("moved")
		u.OK("show", "second").Says("lab/moving, sha256:", "rerun of")
		u.OK("rerun", "sweep/n=1").Says("x\none  /fleet/out/1").Omits("moved")
		u.OK("fetch")
		equal(t, "the folder that jobs share", readOnly(t, u, "results/*/out/all"), "one  \none  \n")
	})

	t.Run("service", func(t *testing.T) {
		u := newProject(newUser(t, host), "service")
		const compose = "services:\n  train:\n    build: .\n    volumes: ['../conf:/conf:ro', '../logs:/logs']\n"
		u.Write("docker/compose.yaml", compose)
		u.Write("docker/Dockerfile", "FROM lab/cuda\nENV IMAGE=first\n")
		u.Write("conf/word", "old")
		u.Write("scripts/fit.py", "import os, sys\n"+
			"print('one', os.environ['IMAGE'], open('/conf/word').read(), sys.argv[1], len(os.environ['KEY']), file=open('/logs/all', 'a'))\n")
		id := ask(u, "deploy", "train", "--script", "fit", "-e", "KEY=s3cret", "--", "arg").Hosts[0].Jobs[0].ID
		u.OK("wait", "train")
		u.Write("tasks.toml", "service = 'train'\ncommand = 'echo $IMAGE $N $(cat /conf/word conf/word)'\nenv = {N = 'n{n}'}\n[matrix]\nn = [1]\n")
		u.OK("batch", "tasks.toml")
		u.Write("docker/Dockerfile", "FROM lab/cuda\nENV IMAGE=second\n")
		u.Write("logs/made-here-since", "")
		must(t, os.RemoveAll(u.Path("conf")))
		must(t, os.RemoveAll(u.Path("scripts")))

		u.OK("rerun", id, "-e", "KEY=abc")
		u.OK("rerun", "tasks/n=1", "--name", "again").Says("first n1 oldold")
		u.OK("rerun", "again").Says("first n1 oldold")
		u.Write("docker/compose.yaml", compose+"    command: other\n")
		u.Fleet("rerun", id, "-e", "KEY=abc").Exits(2).Says("docker/compose.yaml has changed")
		u.OK("fetch")
		equal(t, "what both wrote", readOnly(t, u, "results/*/logs/all"), "one first old arg 6\none first old arg 3\n")
		u.OK("show", "results/"+host.Name+"/fleet-records/"+id+".json", "--json").Says("fit", "localhost/fleet/", `"KEY"`).Omits("s3cret")
	})
}
