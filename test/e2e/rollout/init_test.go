//go:build linux

package rollout_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestInitWritesAProjectThatDeploys(t *testing.T) {
	host := borrow(t, 1)[0]
	u := user.New(t, "alice")
	u.OK("on", host.Name, "init").Says("wrote fleet.toml", "fleet deploy train --script hello -n 1")
	u.OK("deploy", "train", "--script", "hello", "-n", "1")
	u.AwaitLog("train", "with "+host.UUID(0))
}

func TestInitOverwritesNothing(t *testing.T) {
	t.Parallel()
	lab.Require(t)
	u := user.New(t, "alice")
	u.OK("init", "--dry-run").Says("would write fleet.toml")
	entries, err := os.ReadDir(u.Dir)
	if err != nil || len(entries) > 0 {
		t.Fatalf("a dry run left %v (%v)", entries, err)
	}

	u.Write("fleet.toml", "project = 'mine'\n")
	u.Write("docker/Dockerfile", "FROM mine\n")
	u.OK("on", "gpu1", "init").Says("kept fleet.toml", "kept docker/Dockerfile", "wrote scripts/hello.py", "add the hosts")
	equal(t, "the files", u.Read("fleet.toml")+u.Read("docker/Dockerfile"), "project = 'mine'\nFROM mine\n")

	other := user.New(t, "alice")
	other.Write("compose.yaml", "services: {}\n")
	other.OK("init", "--json").Says(`"files":[{"path":"fleet.toml","written":true}]`)
}

func TestEveryCommentedKeyOfInitIsRead(t *testing.T) {
	t.Parallel()
	lab.Require(t)
	u := user.New(t, "alice")
	u.OK("init")
	u.Write("fleet.toml", regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(u.Read("fleet.toml"), "$1"))
	u.OK("hosts").Says("gpu4", "dgx")
}

func example(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../../examples/rollout/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheExampleIsAnImportAndRuns(t *testing.T) {
	hosts := borrow(t, 2)
	u := user.New(t, "alice")
	u.Write("start_containers.yaml", example(t, "start_containers.yaml"))
	u.OK("init", "--from", "start_containers.yaml")
	equal(t, "fleet.toml", u.Read("fleet.toml"), example(t, "fleet.toml"))
	u.Fleet("init", "--from", "start_containers.yaml").Exits(2).Says("overwrites nothing")

	hosts[0].Run(t, "alice", "docker build -t bench:1 - <<'END'\n"+example(t, "Dockerfile")+"END")
	u.OK("on", names(hosts), "exec", "--", "mkdir -p bench/scripts bench/benchmarks bench/data bench/scratch")
	u.OK("on", names(hosts), "rollout", "tf", "--ship", "--from", hosts[0].Name)
	user.Eventually(t, "both have printed", func() bool {
		return strings.Count(u.OK("on", names(hosts), "logs", "tf").Stdout, "rank ") >= 2
	})
	u.OK("on", names(hosts), "logs", "tf").Says("rank 0 of "+names(hosts), "rank 1 of "+names(hosts))
}

func TestAnImportedRolloutHasEveryOptionOfTheScript(t *testing.T) {
	host := borrow(t, 1)[0]
	image := host.StartRegistry(t, lab.RegistryOptions{}).Address + "/tensorflow:1"
	host.Run(t, "root", "set -e; docker build -t "+image+" - <<'END'\n"+example(t, "Dockerfile")+"END\ndocker push "+image+`
		cd /tmp && mkdir -p s b /mnt/isilon/data/imagenet-data /mnt/isilon/data/imagenet-scratch`)
	const settings = `{{.Name}} {{.Image}} {{.Config.Image}} {{json .Config.Cmd}} {{.State.Running}} {{json .HostConfig}}`
	const logCap = "--log-opt max-size=32m --log-opt max-file=3" // the one thing that fleet adds
	host.Run(t, "alice", `docker run `+logCap+` --rm --detach --privileged --gpus all -v /tmp/s:/scripts -v /tmp/b:/tensorflow-benchmarks `+
		`-v /mnt/isilon/data/imagenet-data:/imagenet-data:ro -v /mnt/isilon/data/imagenet-scratch:/imagenet-scratch -v /mnt:/mnt `+
		`--network=host --shm-size=1g --ulimit memlock=-1 --ulimit stack=67108864 --name tf `+image+` bash -c "/usr/sbin/sshd ; sleep infinity"`)
	// Docker keeps mounts and limits in no fixed order.
	words := func() []string {
		return slices.Sorted(strings.FieldsFuncSeq(inspect(t, host, settings), func(r rune) bool { return strings.ContainsRune(",[]", r) }))
	}
	before, theScripts := running(t, host), words()

	u := user.New(t, "alice")
	u.Write("start_containers.yaml", "host: ["+host.Name+"]\nuser: alice\ndocker_image: "+image+"\nscripts_dir: /tmp/s\nbenchmarks_dir: /tmp/b\n")
	u.OK("init", "--from", "start_containers.yaml")
	u.OK("rollout", "tf", "--adopt", "--stop-timeout", "1")
	if running(t, host) == before {
		t.Fatal("the script's container still runs")
	}
	equal(t, "the settings", words(), fmt.Sprint(theScripts))
	equal(t, "the claim", claimed(t, host), "bbbb")
}
