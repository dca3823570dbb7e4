//go:build linux

package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestDeployFillsExactlyTheFreeCards(t *testing.T) {
	t.Parallel()
	hosts := []*lab.Host{borrow(t, oldHost), borrow(t, newHost), borrow(t, oldPlainHost), borrow(t, newDefaultHost)}
	alice := newProject(t, "alice", hosts...)
	for _, host := range hosts {
		host.StartProcess(t, "bob", 0, "python", 500)
		host.Run(t, "bob", "docker run -d --name theirs --gpus device=2 lab/base sleep 3600")
	}
	planned := ask(alice, "deploy", "train", "--script", "fit", "--dry-run")
	for i, host := range hosts {
		equal(t, "planned", len(planned.Hosts[i].Jobs), "2")
		equal(t, "left by a dry run", host.Run(t, "root", "ls -d /home/alice/.fleet /var/tmp/fleet 2>/dev/null; docker ps -a --format '{{.Names}}'"), "theirs")
	}

	result := ask(alice, "deploy", "train", "--script", "fit")
	for i, host := range hosts {
		equal(t, "running", running(t, host), "[alice_train_fit_1 alice_train_fit_3 theirs]")
		equal(t, "first job's cards", host.ContainerGPUs(t, "alice_train_fit_1"), "[1]")
		equal(t, "second job's cards", host.ContainerGPUs(t, "alice_train_fit_3"), "[3]")
		j := result.Hosts[i].Jobs[1]
		equal(t, "JSON", fmt.Sprintln(j.Kind, j.User, j.Project, j.State, j.GPUs, j.GPUUUIDs), "container alice project running [3] ["+host.UUID(3)+"]\n")
	}

	alice.Write("docker/Dockerfile", "FROM lab/cuda\nRUN false\n")
	alice.Fleet("deploy", "train", "--script", "fit").Exits(4).Says("no free GPU (4 busy)", "--wait").Omits("build", "upload")
}

// Each form is the rest of the service train, and of the file.
var gpuForms = map[string]string{
	"runtime":       "    runtime: nvidia\n    environment: [NVIDIA_VISIBLE_DEVICES=all]\nversion: '2.3'\n",
	"count all":     reserving("driver: nvidia, count: all, capabilities: [gpu]"),
	"no count":      reserving("capabilities: [gpu]"),
	"device ids":    reserving("driver: nvidia, device_ids: ['0', '1'], capabilities: [gpu]"),
	"not gpu":       reserving("driver: nvidia, count: 2, capabilities: [compute, utility]"),
	"gpus key":      "    gpus: all\nname: shared\n",
	"device nodes":  "    devices: ['/dev/nvidia0:/dev/nvidia0']\n    volumes: ['/dev/nvidia1:/dev/nvidia1']\n",
	"extends":       "    extends: {file: ../common/base.yml, service: base}\n",
	"merge key":     "    <<: *cards\n",
	"own variables": "    environment: {CUDA_VISIBLE_DEVICES: '', NVIDIA_VISIBLE_DEVICES: '0'}\n",
	"fixed names":   "    container_name: trainer\n    ports: ['8000:8000']\n    restart: always\n    profiles: [gpu]\n",
	"host network":  "    network_mode: host\n",
}

func reserving(request string) string {
	return "    deploy: {resources: {reservations: {devices: [{" + request + "}]}}}\n"
}

func TestEveryWayOfAskingForCardsGetsExactlyItsOwn(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]lab.HostSpec{"compose1": oldHost, "compose2": newHost, "compose1-plain": oldPlainHost, "compose2-default": newDefaultHost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := borrow(t, spec)
			alice := newProject(t, "alice", host)
			alice.Write("common/base.yml", "services:\n  base:\n    gpus: all\n"+reserving("count: all, capabilities: [gpu]"))
			for form, text := range gpuForms {
				// The two other kinds of host differ only in what the runtime does.
				if strings.Contains(name, "-") && form != "runtime" && form != "count all" && form != "own variables" {
					continue
				}
				if form != "host network" && form != "fixed names" {
					text = noNetwork + text
				}
				alice.Write("docker/docker-compose.yml", "x-cards: &cards\n    gpus: all\n"+reserving("count: all, capabilities: [gpu]")+plainService+text)
				if result := alice.Fleet("deploy", "train", "--script", "fit", "--gpu-ids", "2"); result.Code != 0 {
					t.Errorf("%s: %s", form, result)
					continue
				}
				equal(t, form, host.ContainerGPUs(t, "alice_train_fit_2"), "[2]")
				equal(t, form+": CUDA_VISIBLE_DEVICES", inside(t, host, "alice_train_fit_2", "echo ${CUDA_VISIBLE_DEVICES-unset}"), "unset")
				host.Run(t, "root", `docker rm -f alice_train_fit_2; until [ -z "$(ls /var/tmp/fleet/claims)" ]; do sleep 0.05; done`)
			}
		})
	}
}

func TestGroupsAndPrivilegedAndNoCard(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		host.StartProcess(t, "bob", 1, "python", 500)
		alice.OK("deploy", "train", "--script", "fit", "--no-gpu")
		equal(t, "cards of a job without any", host.ContainerGPUs(t, "alice_train_fit_cpu0"), "[]")
		alice.OK("deploy", "train", "--script", "fit", "--gpus", "2")
		equal(t, "group", host.ContainerGPUs(t, "alice_train_fit_0_2"), "[0 2]")
		equal(t, "cards", states(alice), "bbbf")

		alice.Write("docker/docker-compose.yml", plainService+"    privileged: true\n    environment: [CUDA_VISIBLE_DEVICES=0]\n")
		alice.OK("deploy", "train", "--script", "fit").Says("privileged")
		equal(t, "CUDA_VISIBLE_DEVICES", host.Run(t, "root",
			`tr '\0' '\n' <"/proc/$(docker inspect -f '{{.State.Pid}}' alice_train_fit_3)/environ" | grep ^CUDA_`), "CUDA_VISIBLE_DEVICES="+host.UUID(3))
	})
}

func TestShellsKeepTheirTerminal(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		alice.Write("docker/docker-compose.yml", plainService+"    tty: true\n    command: sh\n    network_mode: host\n")
		alice.OK("deploy", "train", "-n", "1").Says("no port is published")
		alice.OK("deploy", "train", "-n", "1")
		equal(t, "running", running(t, host), "[alice_train_notebook_0 alice_train_notebook_1]")
		equal(t, "cards", host.ContainerGPUs(t, "alice_train_notebook_1"), "[1]")
		equal(t, "port", inside(t, host, "alice_train_notebook_1", "echo $JUPYTER_PORT"), "8889")
	})
}

func TestDependencies(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		alice.Write("docker/db.conf", "one")
		alice.Write("docker/docker-compose.yml", plainService+`    depends_on: {db: {condition: service_healthy}}
  db:
    image: lab/cuda
    init: true
    volumes: ['./db.conf:/db.conf']
    command: sh -c 'sleep 1; exec httpd -f -h /'
    healthcheck: {test: 'wget -qO- 127.0.0.1/db.conf', interval: 300ms, retries: 200}
  needy:
    image: lab/base
    command: sleep 3600
    depends_on: [greedy]
  greedy:
    image: lab/base
    gpus: all
`)
		alice.Write("scripts/fit.py", "import os\nassert os.system('wget -qO- db/db.conf') == 0\n"+idleScript)
		alice.OK("deploy", "train", "--script", "fit", "-n", "2")
		equal(t, "cards", states(alice), "bbff")
		db := host.Run(t, "root", "docker ps -q -f name=alice_project_db")
		equal(t, "the dependency's cards", host.ContainerGPUs(t, db), "[]")

		alice.Write("docker/db.conf", "two")
		alice.OK("deploy", "train", "--script", "fit", "-n", "1")
		alice.OK("clean")
		equal(t, "the dependency, after another deploy and a clean", inside(t, host, db, "cat /db.conf"), "one")

		alice.Fleet("deploy", "needy").Exits(1).Says("greedy", "--no-deps")
		alice.OK("deploy", "needy", "--no-deps")
		alice.OK("kill", "db")
		equal(t, "running", running(t, host), "[alice_needy_notebook_3 alice_train_fit_0 alice_train_fit_1 alice_train_fit_2]")
		alice.OK("deploy", "train", "--script", "fit", "--no-gpu")
		equal(t, "the dependency, renewed after a stop", inside(t, host, "alice_project_db", "cat /db.conf"), "two")
	})
}

func TestPathsAndVariables(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := user.New(t, "alice")
		configure(alice, "[deploy]\ndocker_dir = 'ops/docker'\n", host)
		alice.Env = []string{"WANDB_API_KEY=from the $hell", "HF_TOKEN=hf", "MODE=1"}
		alice.Write("ops/docker/compose.yaml", `services:
  train:
    init: true
    build: {context: ../.., dockerfile: ops/docker/Dockerfile, args: [HF_TOKEN]}
    environment: [WANDB_API_KEY, "TOKEN=${HF_TOKEN}", LAYER=base]
    volumes:
      - ./output:/output
      - $PWD/x:/x
      - ~/.cache:/cache
      - ../../../sibling:/sibling
      - ${DATA:-../../data}:/data:ro
      - models:/models
volumes: {models: {}}
`)
		alice.Write("ops/docker/compose.override.yml", "services:\n  train:\n    environment: [LAYER=override, OVERRIDDEN=yes]\n")
		alice.Write("extra.yml", "services:\n  train:\n    environment: [LAYER=extra]\n")
		alice.Write("ops/docker/Dockerfile", "FROM lab/cuda\nARG HF_TOKEN\nCOPY . /src\nRUN echo $HF_TOKEN >/arg\n")
		for _, file := range []string{"ops/docker/x/a", "../sibling/b", "data/c", "lib/model.py", "lib/big.ckpt", "notes/todo", "notes/keep"} {
			alice.Write(file, file+"\n")
		}
		alice.Write(".dockerignore", "notes\n!notes/keep\nops\n")
		alice.Write(".fleetignore", "*.ckpt\n")
		alice.Write("scripts/fit.py", idleScript)
		if host.Run(t, "alice", "docker compose version >/dev/null 2>&1 && echo later || :") == "later" {
			alice.Write("extra.yml", "services:\n  train:\n    environment: [LAYER=extra]\n    volumes: ['${MODE:+../../lib}:/lib2']\n")
		}
		host.Run(t, "alice", "mkdir -p .cache && echo home >.cache/d")

		alice.OK("deploy", "train", "--script", "fit", "-n", "1", "-f", "extra.yml").Says("../sibling lies outside")
		equal(t, "mounts", inside(t, host, "alice_train_fit_0", "cat /x/a /sibling/b /data/c /cache/d /arg"), "ops/docker/x/a\n../sibling/b\ndata/c\nhome\nhf")
		equal(t, "context", inside(t, host, "alice_train_fit_0", "cd /src; echo lib/* notes/* ops/docker/x*"), "lib/model.py notes/keep ops/docker/x*")
		equal(t, "variables", inside(t, host, "alice_train_fit_0", `echo "$WANDB_API_KEY,$TOKEN,$LAYER,$OVERRIDDEN"`), "from the $hell,hf,extra,yes")
		equal(t, "ignored files on the host", host.FilesHolding(t, "lib/big.ckpt")+host.FilesHolding(t, "notes/todo"), "")

		inside(t, host, "alice_train_fit_0", "echo kept >/models/m; echo lasts >/output/o")
		alice.OK("deploy", "train", "--script", "fit", "-n", "1")
		equal(t, "what lasts", inside(t, host, "alice_train_fit_1", "cat /models/m /output/o"), "kept\nlasts")
	})
}

func TestTextArrivesAsTyped(t *testing.T) {
	t.Parallel()
	odd := []string{"a b", `it's "x"`, "$HOME ${USER} $$ $(id)", `back\slash`, "größe 模型 🙂", "", "--flag=1,2", "two\nlines", "!*", "yes", "010"}
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := user.New(t, "alice")
		alice.Write("my $proj 'ü'/fleet.toml", "remote_dir = '~/.fleet/up löads'\n")
		alice.Dir = alice.Path("my $proj 'ü'")
		alice.Write("docker/docker-compose.yml", plainService+"    env_file: .env\n    volumes: ['../dä ta $$x:/data']\n")
		alice.Write("docker/Dockerfile", "FROM lab/cuda\n")
		alice.Write(`dä ta $x/"q" it's $y`, "content")
		alice.Write(".env", "\ufeffA=pa$word\r\n\r\n  B = two words \r\nC='${A} \"x\"'\r\nD=größe")
		alice.Write("scripts/my fït.py", `import os, sys
for text in sys.argv[1:] + [os.environ[k] for k in "A B C D".split() + sorted(k for k in os.environ if k.startswith("V_"))] + os.listdir("/data"):
    print(os.fsencode(text).hex() + ".")
`+idleScript)
		args := []string{"on", host.Name, "deploy", "train", "--script", "my fït", "-n", "1"}
		for i, text := range odd {
			args = append(args, "-e", fmt.Sprintf("V_%02d=%s", i, text))
		}
		alice.OK(append(append(args, "--"), odd...)...)
		want := ""
		for _, text := range append(append(append(odd[:len(odd):len(odd)], "pa$word", "two words", `${A} "x"`, "größe"), odd...), `"q" it's $y`) {
			want += fmt.Sprintf("%x.\n", text)
		}
		var got string
		user.Eventually(t, "the job has printed", func() bool {
			got = alice.OK("on", host.Name, "logs", "train", "--script", "my fït", "--no-prefix").Stdout
			return strings.HasSuffix(got, "up\n")
		})
		equal(t, "what the job got", got, want+"up\n")
	})
}

func TestCommonProjects(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		host.Run(t, "bob", "docker tag lab/base shared:1")
		alice.Write("docker/Dockerfile", "FROM lab/cuda\nRUN echo mine >/whose\n")
		alice.Write("results/old/best.pt", "fetched")
		service := `services:
  base: {build: ., image: 'shared:1'}
  train:
    image: shared:1
    init: true
    user: ${UID}:${GID}
    volumes: ['..:/work:ro', '../out:/work/out', '../results/old/best.pt:/fetched:ro'`
		alice.Write("docker/docker-compose.yml", service+"]\n")
		alice.OK("deploy", "train", "--script", "fit", "-n", "1").Omits("warning")
		equal(t, "in the job", inside(t, host, "alice_train_fit_0", "id -u; cat /whose /fetched; echo written >/work/out/last.pt"), host.Run(t, "alice", "id -u")+"\nmine\nfetched")

		// The edit gives the same image a second name.
		alice.Write("docker/docker-compose.yml", service+", '../out/last.pt:/last:ro']\n")
		alice.OK("deploy", "train", "--script", "fit", "-n", "1")
		equal(t, "a file that an earlier job wrote", inside(t, host, "alice_train_fit_1", "cat /last"), "written")
		equal(t, "built once more", ask(alice, "deploy", "train", "--script", "fit", "-n", "1").Hosts[0].Built, "false")
	})
}
