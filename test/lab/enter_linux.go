package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// The program runs four times. The process that was started launches the other three:
//
//	janitor   stays outside, and removes the cgroups however the rest end
//	init      process 1 of the new namespaces; the kernel ends all in them when it ends
//	client    init's child, which does the program's work
const (
	roleVariable   = "FLEET_LAB_ROLE"
	cgroupVariable = "FLEET_LAB_CGROUP"
	lifelineFD     = 3 // a pipe that init holds open and the janitor reads

	namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC
)

func enter() error {
	cgroupName = os.Getenv(cgroupVariable)
	switch os.Getenv(roleVariable) {
	case "janitor":
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		exit(0, removeCgroups(cgroupName))
	case "init":
		exit(runInit())
	case "client":
		if err := setUpClient(); err != nil {
			exit(1, err)
		}
		return os.Unsetenv(roleVariable)
	}
	if os.Geteuid() != 0 {
		return errors.New("this is not root")
	}
	if err := needPrograms("go", "ip", "iptables", "nsenter", "setpriv", "ps", "ssh", "sshd", "sudo"); err != nil {
		return err
	}
	code, err := launch()
	if err == nil {
		os.Exit(code)
	}
	return err
}

func exit(code int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = 1
	}
	os.Exit(code)
}

func again(role string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe")
	if path, err := os.Executable(); err == nil && role != "client" {
		cmd.Path = path // keeps the program's name in ps; only the client may find the path covered
	}
	cmd.Args = os.Args
	cmd.Env = append(os.Environ(), roleVariable+"="+role, cgroupVariable+"="+cgroupName)
	if role != "client" {
		cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func launch() (code int, err error) {
	cgroupName = "fleet-lab-" + strings.ToLower(rand.Text()[:8])
	watched, held, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	janitor := again("janitor")
	janitor.ExtraFiles = []*os.File{watched}
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := janitor.Start(); err != nil {
		return 0, err
	}
	defer func() { _ = janitor.Wait() }()

	runtime.LockOSThread() // Pdeathsig follows the thread, not the process
	defer runtime.UnlockOSThread()
	first := again("init")
	first.ExtraFiles = []*os.File{held}
	first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	err = first.Start()
	_, _ = watched.Close(), held.Close()
	if err != nil {
		return 0, fmt.Errorf("namespaces cannot be made here (%w)", err)
	}
	relaySignals(first.Process)
	_ = first.Wait()
	return shellCode(first.ProcessState.Sys().(syscall.WaitStatus)), nil
}

func runInit() (code int, err error) {
	syscall.CloseOnExec(lifelineFD)
	syscall.Umask(0o022)
	if err := mountClient(); err != nil {
		return 0, err
	}
	client := again("client")
	if err := client.Start(); err != nil {
		return 0, err
	}
	relaySignals(client.Process)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == client.Process.Pid {
			return shellCode(status), nil
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
	}
}

func relaySignals(to *os.Process) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	go func() {
		for received := range signals {
			_ = to.Signal(received)
		}
	}()
}

func shellCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// mountClient gives the client its own /proc, /run, /var/tmp and /etc. It shares /tmp and /home with the machine,
// because the checkout and Go's folders tend to lie there.
func mountClient() error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := mount("proc", "proc", "/proc", ""); err != nil {
		return err
	}
	if err := errors.Join(cover("/run", "mode=755"), cover("/var/tmp", "mode=1777"), os.MkdirAll(machineDir, 0o755)); err != nil {
		return err
	}
	if err := syscall.Mount("/", machineDir, "", syscall.MS_BIND, ""); err != nil {
		return fmt.Errorf("bind the root: %w", err)
	}
	if err := syscall.Mount("", machineDir, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""); err != nil {
		return fmt.Errorf("make the root read-only: %w", err)
	}
	if err := syscall.Sethostname([]byte(clientName)); err != nil {
		return err
	}
	return overlay(machineDir+"/etc", scratchDir+"/etc", "/etc")
}

// cover mounts a tmpfs on dir, and puts back those folders of it that the program or Go may need.
func cover(dir, options string) error {
	covered, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = covered.Close() }()
	entries, err := covered.ReadDir(0)
	if err != nil {
		return err
	}
	workDir, _ := os.Getwd()
	needed := append([]string{workDir}, os.Args...)
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME", "GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOTMPDIR", toolsVariable} {
		needed = append(needed, filepath.SplitList(os.Getenv(name))...)
	}
	all := tree{root: "/"}
	all.mount("tmpfs", dir, options)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() && slices.ContainsFunc(needed, func(text string) bool { return strings.Contains(text+"/", path+"/") }) {
			all.bind(fmt.Sprintf("/proc/self/fd/%d/%s", covered.Fd(), entry.Name()), path)
		}
	}
	return all.err
}
