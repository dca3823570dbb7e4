//go:build linux

package deploy_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const secret = "s3cret-of-the-env-file"

func dangling(t *testing.T, host *lab.Host) string {
	t.Helper()
	return host.Run(t, "root", "docker image ls -q -f dangling=true")
}

// watchCommandLines records every command line on the host until the returned function is called.
func watchCommandLines(t *testing.T, host *lab.Host) (seen func() string) {
	t.Helper()
	watcher := host.Command("root", `rm -f /run/enough; while [ ! -e /run/enough ]; do cat /proc/[0-9]*/cmdline 2>/dev/null; sleep 0.02; done | tr '\0' '\n' | sort -u`)
	var lines strings.Builder
	watcher.Stdout = &lines
	if err := watcher.Start(); err != nil {
		t.Fatal(err)
	}
	return func() string {
		host.Run(t, "root", "touch /run/enough")
		if err := watcher.Wait(); err != nil {
			t.Fatal(err)
		}
		return lines.String()
	}
}

func TestAFabfileProjectDeploysUnchangedAndLeavesNoSecret(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]lab.HostSpec{"compose1": oldHost, "compose2": newDefaultHost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := borrow(t, spec)
			alice := user.New(t, "alice")
			alice.Write("../.fabricrc", "# lab\nwarn_only = True\nmachines = nowhere\nmachines = "+host.Name+", \nuser = alice")
			alice.Write(".env", "DB_USER=me\nDB_PASS="+secret)
			alice.Write("scripts/fit.py", idleScript)
			alice.Write("docker/docker-compose.yml", `version: '3'
services:
  train:
    build: {context: ., args: [DB_PASS]}
    env_file: .env
    hostname: ${HOSTNAME}
    ipc: host
    volumes: ['/etc/hostname:/host-name']
`)
			alice.Write("docker/Dockerfile", `FROM lab/base AS fetch
ARG ssh_prv_key
ARG ssh_pub_key
ARG DB_PASS
RUN echo "$ssh_prv_key" >/id && cat /id && echo "$DB_PASS" && sleep 0.5 && sha256sum </id >/code && echo "$ssh_pub_key" >>/code

FROM lab/cuda
COPY --from=fetch /code /code
`)
			host.Run(t, "alice", "rm -f .ssh/id_*; ssh-keygen -q -t rsa -b 2048 -N '' -f .ssh/id_rsa")
			keyLine := host.Run(t, "alice", "sed -n 5p .ssh/id_rsa")
			host.Run(t, "bob", "docker commit $(docker create --name old lab/base true) >/dev/null; docker rm old")
			colleagues := dangling(t, host)

			commandLines := watchCommandLines(t, host)
			alice.OK("-v", "on", "machines", "deploy", "train", "--script", "fit", "-n", "1", "-e", "OTHER="+secret).
				Says("--build-ssh", "Step 1/").Omits(secret, keyLine)
			if seen := commandLines(); strings.Contains(seen, secret) || strings.Contains(seen, keyLine) || !strings.Contains(seen, "--no-cache") {
				t.Errorf("the host's command lines hold a secret, or not the build:\n%s", seen)
			}
			equal(t, "in the container", inside(t, host, "alice_train_fit_0", "hostname; echo $DB_PASS; cat /code"),
				host.Name+"\n"+secret+"\n"+host.Run(t, "alice", "sha256sum <.ssh/id_rsa; cat .ssh/id_rsa.pub"))
			equal(t, "files with the secret", host.FilesHolding(t, secret), "")
			equal(t, "layers with the key", host.Run(t, "root", `find "$(docker info -f '{{.DockerRootDir}}')" -maxdepth 4 -name id -type f`), "")
			equal(t, "dangling images", dangling(t, host), colleagues)
			equal(t, "built again", ask(alice, "on", "machines", "deploy", "train", "--script", "fit", "-n", "1").Hosts[0].Built, "true")
		})
	}
}

func TestOnlyWhatChangedIsSentAndBuilt(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		alice.Write("docker/Dockerfile", "FROM lab/cuda\nCOPY version /\nRUN cat /proc/sys/kernel/random/uuid >/made\n")
		alice.Write("docker/version", "1")
		deploy := func(more ...string) string {
			result := ask(alice, append([]string{"deploy", "train", "--script", "fit", "-n", "1"}, more...)...).Hosts[0]
			return fmt.Sprint(result.FilesSent, " sent, built ", result.Built)
		}
		deploy()
		alice.OK("deploy", "train", "--script", "fit", "--no-gpu").Says("no file changed", "not built")

		alice.Write("scripts/fit.py", "# second\n"+idleScript)
		equal(t, "a changed script", deploy(), "1 sent, built false")
		equal(t, "the first job's script", inside(t, host, "alice_train_fit_0", "cat /scripts/fit.py; echo spoiled >>/scripts/fit.py"), strings.TrimSpace(idleScript))
		equal(t, "the second job's script", inside(t, host, "alice_train_fit_1", "head -n 1 /scripts/fit.py; echo spoiled >>/scripts/fit.py"), "# second")

		alice.Write("docker/version", "2")
		equal(t, "a changed context", deploy(), "1 sent, built true")
		equal(t, "the third job", inside(t, host, "alice_train_fit_2", "cat /version; grep -c spoiled /scripts/fit.py || :"), "20")
		equal(t, "--no-cache", deploy("--no-cache"), "0 sent, built true")
		if inside(t, host, "alice_train_fit_2", "cat /made") == inside(t, host, "alice_train_fit_3", "cat /made") {
			t.Error("--no-cache used the cache")
		}

		alice.OK("kill", "train")
		alice.OK("clean")
		equal(t, "images after clean", host.Run(t, "root", "docker image ls -q -f label=fleet.image | wc -l"), "1")
	})
}

func TestAFailedOrInterruptedBuildLeavesNothing(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		alice.Write(".env", "KEY="+secret)
		left := func() string {
			return host.FilesHolding(t, secret) + dangling(t, host) + host.Run(t, "root", "docker ps -aq; ls -A /home/alice/.fleet/*/v1/stage /home/alice/.fleet/*/v1/projects/*/*/deploys | grep -v :$ || :")
		}
		alice.Write("docker/Dockerfile", "FROM lab/cuda\nRUN touch /layer\nRUN seq 1001 1100 && echo no such$((1+1))package && false\n")
		alice.Fleet("deploy", "train", "--script", "fit").Exits(1).Says("the build of train failed", "no such2package", "1099").Omits("1050")
		equal(t, "left after a failure", left(), "")

		alice.Write("docker/Dockerfile", "FROM lab/cuda\nRUN touch /layer\nRUN echo slow$((1+1))step && sleep 3600\n")
		alice.Start("-v", "deploy", "train", "--script", "fit").Await("slow2step").Signal(syscall.SIGINT).Wait().Exits(130)
		equal(t, "left after Ctrl-C", left(), "")
	})
}

func TestBuildSSHForwardsTheAgent(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]lab.HostSpec{"compose1": oldHost, "compose2": newDefaultHost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec.Buildx = spec.Buildx || lab.DefaultDocker() == lab.Docker29 // whose client has no BuildKit of its own
			host := borrow(t, spec)
			alice := newProject(t, "alice", host)
			alice.Write("docker/Dockerfile", "FROM lab/cuda\nRUN --mount=type=ssh,required=true python3 -c \"import os, socket; "+
				"s = socket.socket(socket.AF_UNIX); s.connect(os.environ['SSH_AUTH_SOCK']); s.send(bytes([0, 0, 0, 1, 11])); print(s.recv(9, socket.MSG_WAITALL)[8])\" >/keys\n")
			alice.Fleet("deploy", "train", "--script", "fit", "--build-ssh").Exits(1).Says("no ssh agent")

			socket := alice.Home + "/agent"
			agent := lab.Command("alice", "ssh-agent", "-D", "-a", socket)
			if err := agent.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
			user.Eventually(t, "the agent listens", func() bool { _, err := os.Stat(socket); return err == nil })
			if out, err := lab.Command("alice", "env", "SSH_AUTH_SOCK="+socket, "ssh-add").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			alice.Env = []string{"SSH_AUTH_SOCK=" + socket}
			alice.OK("deploy", "train", "--script", "fit", "--build-ssh", "-n", "1")
			equal(t, "keys that the build saw", inside(t, host, "alice_train_fit_0", "cat /keys"), "1")
		})
	}
}
