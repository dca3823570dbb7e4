//go:build linux

package lab_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestContainersGetTheirCards(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Docker: true, Minors: []int{2, 0, 1}})[0]
	twoRequests := "[1]" // the hook takes the last, and CDI all
	if lab.DefaultDocker() == lab.Docker29 {
		twoRequests = "[0 1]"
	}
	for i, test := range []struct{ flags, want string }{
		{"", "[]"},
		{"--gpus 2", "[0 1]"},
		{"--gpus device=" + host.UUID(2), "[2]"},
		{"--gpus device=0 --gpus device=1 -e NVIDIA_VISIBLE_DEVICES=2", twoRequests},
		{"--runtime nvidia", "[0 1 2]"},
		{"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=none", "[]"},
		{"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=1,void", "[]"},
		{"--device /dev/nvidia2", "[0]"},
		{"--privileged --gpus device=1", "[0 1 2]"},
	} {
		name := fmt.Sprint("job", i)
		equal(t, ssh("alice", host.Name, "docker run -d --network none --name", name, test.flags, "lab/cuda sleep 600 >/dev/null"), "")
		equal(t, fmt.Sprint(test.flags, host.ContainerGPUs(t, name)), test.flags+test.want)
	}
	equal(t, ssh("alice", host.Name, "docker exec job2 ls /dev | grep 'nvidia[0-9]'"), "nvidia1")
	contains(t, ssh("alice", host.Name, "docker run --gpus device=7 lab/base true"), "7: unknown device")
	contains(t, ssh("carol", host.Name, "docker ps"), "permission denied")

	equal(t, ssh("alice", host.Name, "docker pause job0"), "job0")
	host.Reset(t)
	equal(t, host.Run(t, "bob", "docker ps -aq"), "")
}

func TestDockerFaults(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Docker: true, GPUs: 1, NoToolkit: true})[0]
	refusal := "could not select device driver"
	if lab.DefaultDocker() == lab.Docker29 {
		refusal = "no known GPU vendor found"
	}
	contains(t, result(host.Command("alice", "docker run --gpus all lab/base true")), refusal)
	host.FreezeDocker(t)
	contains(t, result(host.Command("alice", "timeout 0.5 docker ps")), "exit status 124")
	host.StopDocker(t)
	contains(t, result(host.Command("alice", "docker ps")), "exit status 1")
	host.StartDocker(t)
	// The host must close although a container is paused.
	equal(t, host.Run(t, "alice", "docker run -d --name job lab/base sleep 600 >/dev/null && docker pause job"), "job")
}

const webProject = `
printf 'FROM python:3-slim\nRUN echo built >/index.html\n' >Dockerfile
echo '{"services": {"web": {"build": ".", "command": "python3 -m http.server 8888"}}}' >docker-compose.yml`

const fetchPage = `python3 -c '
import time, urllib.request
for _ in range(300):
    try: print(urllib.request.urlopen("http://127.0.0.1:4440").read().decode()); break
    except OSError: time.sleep(0.1)'`

func TestComposeBuildsAndRuns(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spec            lab.HostSpec
		compose, absent string
	}{
		"v1":         {lab.HostSpec{Compose: lab.ComposeV1}, "docker-compose", "docker compose"},
		"standalone": {lab.HostSpec{Compose: lab.ComposeStandalone}, "docker-compose", "docker buildx"},
		"plugin":     {lab.HostSpec{Compose: lab.ComposePlugin, Buildx: true}, "docker compose", "docker-compose"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.spec.Docker, test.spec.GPUs, test.spec.DefaultRuntimeNvidia = true, 2, true
			host := lab.Start(t, test.spec)[0]
			host.Run(t, "alice", "mkdir web && cd web"+webProject)
			contains(t, ssh("alice", host.Name, test.absent+" version"), "exit status")
			script := fmt.Sprintf("cd web && { docker build . && %s build && %[1]s run -d -T --name web -p 127.0.0.1:4440:8888 "+
				"-e NVIDIA_VISIBLE_DEVICES=1 web; } >../log 2>&1 || cat ../log", test.compose)
			equal(t, ssh("alice", host.Name, script), "")
			equal(t, fmt.Sprint(host.ContainerGPUs(t, "web")), "[1]")
			equal(t, host.Run(t, "alice", fetchPage), "built")
		})
	}
}
