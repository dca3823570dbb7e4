//go:build linux

package rollout_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/lab"
	"github.com/fleet/fleet/internal/lab/user"
)

func TestInitWritesAProjectThatDeploys(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposePlugin})[0]
	u := user.New(t, "alice")
	u.OK("on", host.Name, "init").Says("wrote fleet.toml", "fleet deploy train --script hello -n 1")
	u.OK("deploy", "train", "--script", "hello", "-n", "1")
	user.Eventually(t, "the greeting", func() bool { return strings.Contains(u.OK("logs", "train").Stdout, "with "+host.UUID(0)) })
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
