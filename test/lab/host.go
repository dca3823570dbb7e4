package lab

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab/gpu"
)

const (
	hostPath  = "/usr/local/bin:" + systemPath
	bootLimit = 90 * time.Second // generous, for many hosts on few cores
)

//go:embed boot.sh
var bootScript string

var hostsBooted atomic.Int32

// Host is a running test host.
type Host struct {
	Name string // resolves on the client and on the other hosts
	Addr string // its IP address
	Port int    // of its sshd

	spec   HostSpec
	number int
	dir    string // a tmpfs with all of its files
	root   string
	init   *exec.Cmd
	cut    atomic.Bool
	closed sync.Once

	lock      sync.Mutex
	driver    gpu.State
	cdiMinors []int      // nil unless the CDI file is stale
	hung      []*os.File // the far ends of the mounts that HangHome made
}

// Start boots hosts side by side, and removes them when the test ends.
func Start(t testing.TB, specs ...HostSpec) []*Host {
	t.Helper()
	Require(t)
	hosts, err := Boot(specs...)
	if missing, ok := errors.AsType[notInstalledError](err); ok {
		skip(t, missing)
	}
	must(t, err)
	t.Cleanup(func() { must(t, closeAll(hosts)) })
	return hosts
}

// Boot boots hosts side by side. They last until they are closed or the program ends.
func Boot(specs ...HostSpec) ([]*Host, error) {
	if errUnavailable != nil {
		return nil, errUnavailable
	}
	var hosts []*Host
	for _, spec := range specs {
		host, err := reserve(spec)
		if err != nil {
			return nil, errors.Join(err, closeAll(hosts))
		}
		hosts = append(hosts, host)
	}
	if err := onEach(hosts, (*Host).boot); err != nil {
		return nil, errors.Join(err, closeAll(hosts))
	}
	return hosts, nil
}

func closeAll(hosts []*Host) error { return onEach(hosts, (*Host).Close) }

func onEach(hosts []*Host, do func(*Host) error) error {
	errs := make([]error, len(hosts))
	var group sync.WaitGroup
	for i, host := range hosts {
		group.Go(func() {
			if err := do(host); err != nil {
				errs[i] = fmt.Errorf("%s: %w", host.Name, err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// reserve gives a host its name and address.
func reserve(spec HostSpec) (*Host, error) {
	number := int(hostsBooted.Add(1))
	if err := spec.complete(number); err != nil {
		return nil, err
	}
	dir := fmt.Sprintf("%s/hosts/%d", scratchDir, number)
	host := &Host{
		Name: spec.Name, Addr: address(number, spec.Behind != nil), Port: spec.Port,
		spec: spec, number: number, dir: dir, root: dir + "/root",
	}
	if _, taken := addresses.LoadOrStore(strings.ToLower(host.Name), net.ParseIP(host.Addr)); taken {
		return nil, fmt.Errorf("a host named %s is already running", host.Name)
	}
	return host, nil
}

func (h *Host) boot() error {
	hostKeys, err := h.layOut()
	if err != nil {
		return err
	}
	if err := h.startInit(); err != nil {
		return err
	}
	if err := h.awaitSSHD(); err != nil {
		return err
	}
	if h.spec.Docker {
		if err := h.bootDocker(); err != nil {
			return err
		}
	}
	if h.spec.Podman {
		if err := h.bootPodman(); err != nil {
			return err
		}
	}
	return setKnownHost(h.knownAs(), hostKeys)
}

func (h *Host) startInit() error {
	log, err := os.Create(h.dir + "/boot.log")
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command("/bin/sh", "-c", bootScript, "init", h.root, h.Name, h.Addr, h.route())
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = []string{"PATH=" + systemPath}, "/", log, log
	isolate(cmd)
	pluggedIn, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	h.init = cmd
	return errors.Join(h.plugIn(), pluggedIn.Close())
}

func (h *Host) awaitSSHD() error {
	var failure error
	err := eventually(bootLimit, func() error {
		if _, err := os.Stat(h.Path("/run/sshd.pid")); err == nil {
			return nil
		}
		_, err := os.Stat(h.Path("/run/sshd.ended"))
		if err == nil || gpu.StartTime("/proc", h.init.Process.Pid) == "" {
			failure = errors.New("it ended")
			return nil
		}
		return errors.New("time is up")
	})
	if err = errors.Join(err, failure); err != nil {
		bootLog, _ := os.ReadFile(h.dir + "/boot.log")
		sshLog, _ := os.ReadFile(h.Path(sshLogPath))
		return fmt.Errorf("sshd did not start: %w\n%s%s", err, bootLog, sshLog)
	}
	return nil
}

// knownAs is the host's field in known_hosts.
func (h *Host) knownAs() string {
	if h.Port == 22 {
		return h.Name + "," + h.Addr
	}
	return fmt.Sprintf("[%s]:%d,[%s]:%[2]d", h.Name, h.Port, h.Addr)
}

// Close ends all that runs on the host, and removes it.
func (h *Host) Close() (err error) {
	h.closed.Do(func() {
		h.abortHungMounts()
		if h.init != nil {
			_ = h.init.Process.Kill()
			if err = removeCgroups(h.cgroup()); err != nil {
				return
			}
			_ = h.init.Wait()
			err = removeCgroups(h.cgroup()) // a container that was starting may have made more
		}
		if _, statErr := os.Stat(h.dir); statErr == nil {
			err = errors.Join(err, unmount(h.dir), os.Remove(h.dir))
		}
		err = errors.Join(err, setKnownHost(h.knownAs(), nil))
		addresses.Delete(strings.ToLower(h.Name))
	})
	return err
}

// Command runs a script with sh on the host, not through ssh: as a login or as "root", in its home.
func (h *Host) Command(login, script string) *exec.Cmd {
	home := path.Join("/home", login)
	if login == "root" {
		home = "/root"
	}
	enter := []string{"--target", fmt.Sprint(h.init.Process.Pid), "--mount", "--uts", "--ipc", "--net", "--pid"}
	cmd := exec.Command(systemProgram("nsenter"), slices.Concat(enter, asLogin(login), []string{"env", "-C", home, "sh", "-c", script})...)
	cmd.Env = append(loginEnvironment(login, home, hostPath), goSettings...)
	return cmd
}

// Run runs Command and returns its trimmed stdout. It fails the test if the script fails.
func (h *Host) Run(t T, login, script string) string {
	t.Helper()
	stdout, err := h.run(login, script)
	must(t, err)
	return stdout
}

func (h *Host) run(login, script string) (string, error) {
	stdout, err := output(h.Command(login, script))
	if err != nil {
		return "", fmt.Errorf("%s@%s: %s: %w", login, h.Name, script, err)
	}
	return stdout, nil
}

// Path is where the test process finds the host's file. Use Run for /proc, /sys and absolute links.
func (h *Host) Path(file string) string { return path.Join(h.root, file) }

// SSHLog is what sshd has logged so far.
func (h *Host) SSHLog(t T) string {
	t.Helper()
	log, err := os.ReadFile(h.Path(sshLogPath))
	must(t, err)
	return string(log)
}

//go:embed reset.sh
var resetScript string

// Reset readies the host for another test. It mends the network, logins, Docker, the driver and the cards, and removes
// containers, networks, volumes, the logins' processes and fleet's files. Images stay.
func (h *Host) Reset(t T) {
	t.Helper()
	h.Mend(t)
	h.Wake(t)
	h.SetCDIMinors(t, nil)
	h.SetHookMinors(t, nil)
	h.changeDriver(t, func(state *gpu.State) { *state = h.newDriver() })
	if h.spec.Docker {
		h.ThawDocker(t)
		h.StartDocker(t)
	}
	if h.spec.Podman {
		h.resetPodman(t)
	}
	h.Run(t, "root", resetScript)
}

// FilesHolding lists the files that contain text, in the places where fleet could have left it.
func (h *Host) FilesHolding(t testing.TB, text string) string {
	t.Helper()
	return h.Run(t, "root", "grep -rlsF -D skip -e '"+text+"' /home/*/.fleet /tmp /var/tmp /dev/shm || :")
}

// Before makes the host run sh ahead of each call of a program in /usr/bin, whose arguments are in "$@".
// That lasts until its file in /usr/local/bin is removed.
func (h *Host) Before(t T, program, sh string) {
	t.Helper()
	h.Run(t, "root", fmt.Sprintf("cd /usr/local/bin && cat >.%[1]s <<'END' && chmod 755 .%[1]s && mv .%[1]s %[1]s\n"+
		"#!/bin/sh\n%[2]s\nexec /usr/bin/%[1]s \"$@\"\nEND", program, sh))
}
