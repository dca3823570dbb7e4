//go:build linux

package upgrade_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab/user"
)

var (
	// commandInHelp is a row of a list of commands, with the other name that it may have.
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][a-z-]+)(?:, ([a-z-]+))?  +[a-z]`)
	// flagInHelp has the short name, the long name, and the first letter of a value.
	flagInHelp = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z-]+)( \S)?`)
)

// flagsOf returns each name of each flag, with "=" if it takes a value.
func flagsOf(help string) (flags []string) {
	for _, match := range flagInHelp.FindAllStringSubmatch(help, -1) {
		short, long, sign := match[1], match[2], ""
		if match[3] != "" {
			sign = "="
		}
		flags = append(flags, long+sign)
		if short != "" {
			flags = append(flags, short+sign)
		}
	}
	return flags
}

// compareHelp checks a command and all below it, and returns those that it has checked.
func compareHelp(t *testing.T, u *user.User, command ...string) (checked []string) {
	t.Helper()
	args := append(slices.Clone(command), "--help")
	released, current := u.WithReleased().OK(args...).Stdout, u.OK(args...).Stdout
	if !slices.Contains(flagsOf(released), "--hosts=") {
		t.Fatalf("no flags were found in:\n%s", released)
	}
	for _, flag := range flagsOf(released) {
		if !slices.Contains(flagsOf(current), flag) {
			t.Errorf("fleet %s has lost %s", strings.Join(command, " "), flag)
		}
	}
	checked = append(checked, strings.Join(command, " "))
	for _, match := range commandInHelp.FindAllStringSubmatch(released, -1) {
		for _, name := range match[1:] {
			if name != "" {
				checked = append(checked, compareHelp(t, u, append(slices.Clone(command), name)...)...)
			}
		}
	}
	return checked
}

func TestEveryReleasedCommandKeepsItsFlags(t *testing.T) {
	t.Parallel()
	checked := compareHelp(t, user.New(t, "alice"))
	for _, command := range []string{"availability", "free", "docker-login", "keys rotate", "version"} {
		if !slices.Contains(checked, command) {
			t.Errorf("%s is not among the commands that were checked: %q", command, checked)
		}
	}
}

// everyReleasedKey has all that the released manual lists for fleet.toml.
const everyReleasedKey = `default = "machines"
project = "vision"
remote_dir = "/scratch/fleet"
[groups]
machines = ["gpu[1-2]", "alice@dgx:2222", "hpc"]
[hosts.gpu2]
allow_gpus = [0, 1]
[hosts.hpc]
scheduler = "slurm"
[slurm]
partition = "gpu"
time = "12h"
flags = ["--mem=32G"]
modules = ["cuda/12.4"]
[probe]
ignore_containers = ["*dcgm*"]
[limits]
cpu = 90
memory = 90
max_gpus = 8
[deploy]
docker_dir = "docker"
scripts_dir = "scripts"
env_file = ".env"
outputs = ["checkpoints"]
no_cache = true
build_ssh_key = false
compose_project = "alice"
[rollout.bench]
image = "bench:1"
command = ["sleep", "infinity"]
gpus = "all"
gpu_ids = [0, 1]
pull = "always"
pull_timeout = "5m"
ready = "test -e /tmp/up"
ready_timeout = 30
stop_timeout = "20s"
volumes = ["/data:/data:ro"]
env = ["NCCL_DEBUG=INFO"]
ports = ["8000:80"]
network = "bridge"
shm_size = "8g"
user = "1000"
ulimits = { memlock = -1 }
privileged = false
init = true
docker_args = ["--ipc=host"]
`

func TestEveryReleasedConfigKeyIsTaken(t *testing.T) {
	t.Parallel()
	u := user.New(t, "alice")
	u.Write("../.config/fleet/fleet.toml", "owner = 'ann'\n")
	u.Write("fleet.toml", everyReleasedKey)
	equal(t, "hosts", u.OK("hosts").Says("gpu2", "dgx").Stdout, u.WithReleased().OK("hosts").Stdout)
}
