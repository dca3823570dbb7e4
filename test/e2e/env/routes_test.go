//go:build linux

package env_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const (
	projectEnv = `# Keys and paths of the experiment
export V_TOKEN="s3\$cret"
V_BANNER="top\nbottom"
V_PASSWORD=pa$word
V_KEY='-----BEGIN-----
  ${not} "read" \n
-----END-----'
V_SHARE="C:\\data\\"
V_NAME = it's run #1
V_CACHE=${HOME}/.cache
V_MODELS=${XDG_CACHE_HOME:-$V_CACHE}/models
V_WHO=${USER:-nobody}
V_FLAG=${V_TOKEN:+--token}${NOWHERE:+--none}
V_EMPTY=
`
	trainScript = `import os, pathlib
` + printValues + `
card = os.environ["NVIDIA_VISIBLE_DEVICES"]
pathlib.Path("/out", card + ".pt").write_bytes(card.encode() * 50000)
`
)

var projectValues = map[string]string{
	"V_TOKEN": "s3$cret", "V_BANNER": "top\nbottom", "V_PASSWORD": "pa$word", "V_KEY": "-----BEGIN-----\n  ${not} \"read\" \\n\n-----END-----",
	"V_SHARE": `C:\data\`, "V_NAME": "it's run", "V_CACHE": "/home/alice/.cache", "V_MODELS": "/home/alice/.cache/models",
	"V_WHO": "alice", "V_FLAG": "--token", "V_EMPTY": "",
}

func TestAProjectHasTheSameValuesOnEitherComposeAndItsResultsComeHome(t *testing.T) {
	t.Parallel()
	machines := lab.Start(t, lab.HostSpec{GPUs: 2}, compose1Host, compose5Host)
	hung, hosts := machines[0], machines[1:]
	hung.HangLogins(t)
	alice := newProject(t, "[deploy]\noutputs = ['out']\n", machines...)
	alice.Env = []string{"V_SHELL=from the $hell"}
	alice.Write(".env", "\ufeff"+strings.ReplaceAll(projectEnv+"UID=501\nBASE=cuda", "\n", "\r\n"))
	alice.Write("docker/train.env", `V_URL="db://${V_WHO}:${V_TOKEN}@${V_MODE}"`+"\nV_MODE=overridden\n")
	alice.Write("docker/train.py", trainScript)
	alice.Write("docker/Dockerfile", "ARG BASE\nFROM lab/$BASE\nARG V_TOKEN\nENV V_BUILT=$V_TOKEN\nCOPY . /app\n")
	alice.Write("docker/docker-compose.yml", `services:
  train:
    build: {context: ., args: [BASE, V_TOKEN]}
    command: python3 /app/train.py
    network_mode: none
    user: ${UID}
    env_file: [.env, train.env, {path: local.env, required: false}]
    environment:
      V_SHELL:
      V_MODE: fast
      V_ARGS: ${V_TOKEN:+--token=$V_TOKEN} ${NOWHERE:-${V_CACHE}} $$5
      V_UID: ${UID}
    volumes: ['../out:/out']
`)
	want := maps.Clone(projectValues)
	maps.Copy(want, map[string]string{
		"V_SHELL": "from the $hell", "V_MODE": "fast", "V_URL": "db://alice:s3$cret@fast", "V_BUILT": "s3$cret",
		"V_ARGS": "--token=s3$cret /home/alice/.cache $5", "V_UID": hosts[0].Run(t, "alice", "id -u"),
	})

	alice.Fleet("on", "machines", "deploy", "train").Exits(3).Says("started 4 jobs", hung.Name+": ", "UID is your login's").Omits("s3$cret", "word")
	sameValues(t, "deploy", alice.OK("-x", hung.Name, "logs", "-f", "train").Stdout, 4, want)
	alice.Fleet("fetch").Exits(3).Says(hung.Name + ": ")
	for _, host := range hosts {
		for card := range 2 {
			model := alice.Read("results/" + host.Name + "/out/" + host.UUID(card) + ".pt")
			equal(t, "the model is whole", model == strings.Repeat(host.UUID(card), 50000), "true")
		}
		equal(t, "files with a secret", host.FilesHolding(t, "BEGIN-----"+"\n  ${not}")+host.FilesHolding(t, "pa$word"), "")
	}
}

// withRandomValues gives the project a .env, and returns its values.
func withRandomValues(t *testing.T, u *user.User) map[string]string {
	t.Helper()
	random := newGenerator(2).file(80)
	u.Write(".env", projectEnv+random)
	u.Write("show.py", printValues)
	want := composeValues(t, random)[0]
	maps.Copy(want, projectValues)
	return want
}

func taskLogs(t *testing.T, u *user.User, batch string) string {
	t.Helper()
	logs, _ := filepath.Glob(u.Path("results/" + batch + "/*/fleet.log"))
	var all []byte
	for _, log := range logs {
		text, err := os.ReadFile(log)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

const serviceWithEnvFile = "services:\n  train: {image: lab/base, env_file: .env, network_mode: none}\n"

func TestRunHasTheValuesThatComposeGives(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, compose1Host, compose5Host)
	alice := newProject(t, "", hosts...)
	want := withRandomValues(t, alice)
	alice.Write("docker/compose.yaml", serviceWithEnvFile)

	sameValues(t, "run", alice.OK("run", "--", "python3", "show.py").Stdout, 1, want)
	sameValues(t, "run --image", alice.OK("run", "--image", "lab/base", "--", "python3", "show.py").Stdout, 1, want)
	sameValues(t, "run --nodes", alice.OK("run", "--nodes", "2", "--", "python3", "show.py").Stdout, 2, want)
	for _, host := range hosts {
		sameValues(t, "run --service", alice.OK("on", host.Name, "run", "--service", "train", "--", "python3", "-c", printValues).Stdout, 1, want)
	}
	alice.Write("service.toml", "service = 'train'\ncommand = 'python3 show.py'\n[matrix]\nn = [1, 2]\n")
	alice.OK("batch", "service.toml")
	sameValues(t, "a batch in a service", taskLogs(t, alice, "service"), 2, want)

	// Each host fills in its own.
	hosts[1].Run(t, "alice", "echo 'export XDG_CACHE_HOME=/fast' >.bashrc")
	equal(t, "on a host with a cache of its own", alice.OK("on", hosts[1].Name, "run", "--", "echo $V_MODELS").Stdout, "/fast/models\n")
}

func TestABadEnvFileStopsEveryCommandBeforeAHostIsTouched(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "", host)
	alice.Write(".env", "A=1\nTOKEN=\"hunter2\nB=\"other\"\n")
	alice.Write("docker/compose.yaml", serviceWithEnvFile)
	alice.Write("b.toml", "command = 'true'\n")
	for _, line := range []string{"deploy train", "run -- true", "run --image lab/base", "run --service train", "batch b.toml"} {
		alice.Fleet(strings.Fields(line)...).Exits(2).Says(".env, line 2: the quote that opens here is not closed").Omits("hunter2", "other")
	}
	equal(t, "logins", strings.Count(host.SSHLog(t), "Accepted"), "0")
}
