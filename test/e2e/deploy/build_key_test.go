//go:build linux

package deploy_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

const fetchStage = "FROM lab/base AS fetch\nARG ssh_prv_key\nRUN mkdir /work && echo \"$ssh_prv_key\" >/work/id && wc -l </work/id >/work/code\n"

// giveKey makes alice a key on the host, and returns a function that lists Docker's files that hold it.
// containerd's meta.db is left out: it reuses the pages of a removed container only later.
func giveKey(t *testing.T, host *lab.Host) (copies func() string) {
	t.Helper()
	host.Run(t, "alice", "rm -f .ssh/id_*; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
	return func() string {
		return host.Run(t, "root", `sed -n 5p /home/alice/.ssh/id_ed25519 >/run/line
			find /var/lib/docker -type f ! -name meta.db -newer /home/alice/.ssh/id_ed25519 -exec grep -lFf /run/line {} + || :`)
	}
}

func TestNoImageOrCacheKeepsTheHostsKey(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]lab.HostSpec{"compose1": oldHost, "buildx": newDefaultHost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := borrow(t, spec)
			alice := newProject(t, "alice", host)
			configure(alice, noLoadLimit, host)
			alice.Write(".env", "DOCKER_BUILDKIT=1\n")
			copies := giveKey(t, host)
			for _, c := range []struct{ dockerfile, says string }{
				{fetchStage, "COPY --from=fetch /src /src"},
				{fetchStage + "FROM lab/cuda\nRUN --mount=type=cache,target=/c true\n", "BuildKit's cache would keep"},
				{fetchStage + "FROM lab/cuda\nWORKDIR /app\nCOPY --from=fetch --chown=1:1 /work 'my-code'\nRUN rm my-code/id\n", "held the host's private ssh key"},
				{"ARG ssh_prv_key\nARG key=$ssh_prv_key\nFROM lab/cuda\nARG key\nRUN true\n", "held the host's private ssh key"},
			} {
				alice.Write("docker/Dockerfile", c.dockerfile)
				alice.Fleet("deploy", "train", "--script", "fit", "-n", "1").Exits(1).Says(c.says, "--build-ssh")
				equal(t, "copies of the key after "+c.dockerfile, copies(), "")
			}
			alice.Write("docker/Dockerfile", fetchStage)
			alice.Fleet("run", "--service", "train", "--", "true").Exits(125).Says("would keep the host's private ssh key")
			equal(t, "jobs", running(t, host), "[]")
		})
	}
}

func TestTheStageWithTheKeyGoesAsSoonAsTheBuildEnds(t *testing.T) {
	t.Parallel()
	host := borrow(t, newDefaultHost)
	alice := newProject(t, "alice", host)
	copies := giveKey(t, host)
	dockerfile := "# syntax=docker/dockerfile:1\n" + fetchStage + "FROM lab/cuda\nCOPY --from=fetch /work/code /code\n"
	alice.Write("docker/docker-compose.yml", "services:\n  train:\n    init: true\n"+noNetwork+"    build:\n      dockerfile_inline: |\n        "+
		strings.NewReplacer("\n", "\n        ", "$", "$$").Replace(dockerfile))

	// Another deploy of the project, while it lasts, keeps the project's images from being pruned.
	alice.OK("deploy", "train", "--script", "fit", "-n", "1")
	other := host.Command("alice", "exec flock -s -F .fleet/*/v1/projects/*/*/lock sh -c 'touch /tmp/locked; exec cat'")
	release, err := other.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = release.Close(), other.Wait() }()
	host.Run(t, "alice", "until rm /tmp/locked 2>/dev/null; do sleep 0.05; done")

	alice.OK("deploy", "train", "--script", "fit", "-n", "1")
	equal(t, "lines of the key that the build saw", inside(t, host, "alice_train_fit_1", "cat /code"), "7")
	equal(t, "copies of the key", copies(), "")
}

func TestTheWholeImageIsSearchedIfItsStepsAreGone(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, newHost)[0]
	host.Before(t, "docker", `[ "$1" != history ] || { /usr/bin/docker "$@" | sed '2,$s/^sha256:[0-9a-f]*/<missing>/'; exit; }`)
	alice := newProject(t, "alice", host)
	copies := giveKey(t, host)
	alice.Write("docker/Dockerfile", fetchStage+"FROM lab/cuda\nCOPY --from=fetch /work /work\n")
	alice.Fleet("deploy", "train", "--script", "fit").Exits(1).Says("held the host's private ssh key")
	equal(t, "copies of the key", copies(), "")
}
