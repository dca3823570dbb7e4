//go:build linux

package podman

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/job"
)

// runScript starts the container $1 with the flags that follow. Podman's client exits with 0 on SIGTERM too, so that code is checked.
const runScript = `id=$1; shift; podman start --attach --sig-proxy=false "$@" "$id" || exit; exit "$(podman wait "$id" || echo 125)"`

// Create has the container's first process wait with all its mounts in place, so that its cards are checked before anything runs.
func (e *engine) Create(ctx context.Context) (process.Created, error) {
	spec, home := e.spec, ""
	spec.Container = new(forRootless(*spec.Container, os.Getuid()))
	if spec.Container.User != e.spec.Container.User && !setsHome(ctx, spec.Container.Image) {
		// As under Docker, so that a value such as ${HOME}/.cache means the same folder in both.
		home = os.Getenv("HOME")
		spec.Env = slices.Concat([]string{"HOME=" + home}, spec.Env)
	}
	// By this the probe knows a command of Exec, which does not descend from the first process.
	spec.Env = slices.Concat(spec.Env, []string{job.Mark(spec.ID)})
	pid, err := e.create(ctx, spec)
	if err != nil {
		return process.Created{}, explain(err, spec.Assigned.Access)
	}
	if !spec.Container.SeesEveryCard() {
		if err := checkNodes(pid, spec.Assigned.Access); err != nil {
			return process.Created{}, err
		}
	}
	if err := checkGroups(pid, spec.Assigned.Access); err != nil {
		return process.Created{}, err
	}
	if home != "" {
		makeFolder(pid, home)
	}
	return process.Created{
		Run:     process.Call{Args: runArgs(e.current.ID, spec.Terminal)},
		Session: e.current.Session,
		Kill:    []string{program, "kill", e.current.ID},
	}, nil
}

// create returns the pid of the container's first process.
func (e *engine) create(ctx context.Context, spec job.Spec) (pid int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	pidFile := path.Join(string(e.folder), "container.pid")
	defer os.Remove(pidFile)
	flags := append(ownFlags(spec, detach.Lingers(e.dirs.Login)), "--pidfile="+pidFile)
	id, err := output(docker.CreateCommand(ctx, program, spec, flags, cardFlags(spec.Assigned.Access)))
	if err != nil {
		return 0, err
	}
	earlier := e.folder.Containers()
	note := func() error { return e.folder.NoteContainers(append(slices.Clone(earlier), e.current)) }
	e.current = record.Container{ID: id, StopSignal: syscall.SIGTERM}
	if spec.Terminal.StopSignal() != "" {
		e.current.StopSignal = syscall.SIGHUP
	}
	if err := note(); err != nil {
		return 0, err
	}
	if _, err := call(ctx, "init", id); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	pid = job.Number(strings.TrimSpace(string(text)))
	e.current.Session = proc.SessionOf(pid)
	return pid, note()
}

// forRootless returns what gives c the same effect where the container's root is the login, whose id is uid.
func forRootless(c job.Container, uid int) job.Container {
	choosesMapping := hasFlag(c.DockerArgs, "--userns") || hasFlag(c.DockerArgs, "--uidmap")
	if user, _, _ := strings.Cut(c.User, ":"); user == strconv.Itoa(uid) && !choosesMapping {
		c.User = "0:0"
	}
	if hasFlag(c.DockerArgs, "--ipc") { // Podman refuses both, where Docker ignores the size
		c.ShmSize = ""
	}
	return c
}

func hasFlag(args []string, flag string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
}

// setsHome reports whether an image names a home other than root's.
func setsHome(ctx context.Context, image string) bool {
	env, _ := call(ctx, "image", "inspect", "--format", "{{range .Config.Env}}{{println .}}{{end}}", "--", image) // create tells why not
	isOwnHome := func(entry string) bool { return strings.HasPrefix(entry, "HOME=") && entry != "HOME=/root" }
	return slices.ContainsFunc(strings.Split(env, "\n"), isOwnHome)
}

func ownFlags(spec job.Spec, lingers bool) []string {
	flags := []string{
		"--name=" + spec.Assigned.Name + "." + job.NewID(), // that of an earlier attempt may be there
		"--pull=never",
		"--image-volume=ignore", // else what the job writes there is in no diff, and goes with the container unasked
		"--log-driver=none",     // the record has the log
		// SELinux would keep the container from its cards and mounts, and relabelling would change a folder of data for everybody.
		"--security-opt=label=disable",
	}
	if !lingers { // else the container would belong to the login's systemd, which ends with its last session
		flags = append(flags, "--cgroup-manager=cgroupfs")
	}
	return flags
}

func runArgs(id string, terminal *job.Terminal) []string {
	args := []string{"/bin/sh", "-c", runScript, "fleet-podman", id}
	if terminal != nil {
		args = append(args, "--interactive", "--detach-keys=")
	}
	return args
}

// makeFolder makes one among the files of a container's process. A read-only container takes none, and runs all the same.
func makeFolder(pid int, name string) {
	root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return
	}
	defer root.Close()
	_ = root.MkdirAll(strings.TrimPrefix(name, "/"), 0o755)
}
