package main

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/test/lab"
)

// A client is a way to get fleet, by the name of its program in the folder that scripts/dist-check fills.
type client struct {
	name string
	// Whether it has to build the helper for a host with that CPU.
	buildsAMD64, buildsARM64 bool
}

var clients = []client{
	{name: "archive"},
	{name: "make-build"},
	{name: "go-install-static", buildsARM64: true},
	{name: "go-install-gcc", buildsAMD64: true, buildsARM64: true},
	{name: "go-install-386", buildsAMD64: true, buildsARM64: true},
}

// tryClients starts jobs with each client on an amd64 host and on an emulated arm64 host, which share their homes.
func tryClients(t lab.T, folder string) {
	hosts, err := lab.Boot(
		lab.HostSpec{Name: "intel", GPUs: 1, SharedHome: "mixed"},
		lab.HostSpec{Name: "arm", GPUs: 1, SharedHome: "mixed"},
	)
	check(t, err)
	intel, arm := hosts[0], hosts[1]
	arm.EmulateARM64(t)
	for _, c := range clients {
		program, err := os.ReadFile(filepath.Join(folder, c.name))
		check(t, err)
		check(t, os.WriteFile(c.path(), program, 0o755))
		c.try(t, intel, elf.EM_X86_64, c.buildsAMD64)
		c.try(t, arm, elf.EM_AARCH64, c.buildsARM64)
	}
}

func (c client) path() string { return lab.Home("alice") + "/" + c.name }

// try starts a job twice on a host that has no helper, of which only the first may need a build.
func (c client) try(t lab.T, host *lab.Host, cpu elf.Machine, builds bool) {
	helperDir := "/home/alice/.fleet/alice@" + host.Name + "/v1/helper"
	for _, mustBuild := range []bool{builds, false} {
		host.Run(t, "alice", "rm -rf "+helperDir)
		output := c.runJob(t, host, mustBuild)
		fmt.Printf("\n%s on %s:\n%s", c.name, host.Name, output)
		if !strings.Contains(output, "card 0") || strings.Contains(output, "building fleet's helper") != mustBuild {
			t.Fatalf("the job should have printed its card; a build was to be announced: %t", mustBuild)
		}
	}

	helper, err := elf.Open(host.Path(host.Run(t, "alice", "ls "+helperDir+"/*")))
	check(t, err)
	defer func() { _ = helper.Close() }()
	if helper.Machine != cpu || helper.Section(".interp") != nil {
		t.Fatalf("the helper on %s is for %s, or needs a C library", host.Name, helper.Machine)
	}
}

func (c client) runJob(t lab.T, host *lab.Host, withGo bool) string {
	const job = "echo card $CUDA_VISIBLE_DEVICES"
	cmd := lab.Command("alice", c.path(), "on", host.Name, "run", "--config", noLimits(t), "--no-upload", "--", job)
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+c.path()+".cache", "GOCACHE="+lab.Home("alice")+"/go-cache")
	if withGo {
		goCommand, err := exec.LookPath("go")
		check(t, err)
		cmd.Env = append(cmd.Env, "PATH=/usr/bin:/bin:"+filepath.Dir(goCommand))
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s on %s: %v\n%s", c.name, host.Name, err, output)
	}
	return string(output)
}

// tryDeploy deploys examples/train with a client that tryClients has put in place.
func tryDeploy(t lab.T, c client, host *lab.Host) {
	project := lab.Home("alice") + "/from-git"
	check(t, os.CopyFS(project, os.DirFS("examples/train")))
	cmd := lab.Command("alice", c.path(), "on", host.Name, "deploy", "train", "--script", "fit", "-n", "1")
	cmd.Dir = project
	output, err := cmd.CombinedOutput()
	fmt.Printf("\n%s deploys on %s:\n%s", c.name, host.Name, output)
	check(t, err)
	if running := strings.Fields(host.Run(t, "root", "docker ps --quiet --filter name=alice_train_fit")); len(running) != 1 {
		t.Fatalf("%s has started %d containers on %s, and not 1", c.name, len(running), host.Name)
	}
}

// noLimits returns a fleet.toml for hosts that have this machine's load.
func noLimits(t lab.T) string {
	file := lab.Home("alice") + "/no-limits.toml"
	check(t, os.WriteFile(file, []byte("[limits]\ncpu = 100\nmemory = 100\n"), 0o644))
	return file
}
