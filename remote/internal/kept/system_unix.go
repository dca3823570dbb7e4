//go:build linux || darwin

package kept

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const isSupported = true

// ownProgram is the running program, on Linux even if its file has been replaced since.
func ownProgram() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	program, _ := os.Executable() // "" fails where it is used
	return program
}

func isOwnFolder(path string) bool {
	var info unix.Stat_t
	return unix.Lstat(path, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFDIR && int(info.Uid) == os.Getuid()
}

// shareTerminal is for the time in which the keeper's command runs. The keeper stays on its terminal, where a
// ProxyCommand may prompt, but outlasts the signals there, since other commands may be using its logins.
// leave ends that time, and returns a channel of the requests to end.
func shareTerminal() (leave func() <-chan os.Signal) {
	// Caught and not ignored, since a ProxyCommand would inherit that.
	signal.Notify(make(chan os.Signal, 1),
		syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGTSTP, syscall.SIGPIPE)
	inherited := inheritedFiles()
	return func() <-chan os.Signal {
		_, _ = unix.Setsid() // fails only for a group's leader, which has no such group to leave
		_ = os.Chdir("/")    // so that the project's disk can be unmounted
		for _, fd := range inherited {
			_ = unix.Close(fd)
		}
		end := make(chan os.Signal, 1)
		signal.Notify(end, syscall.SIGTERM)
		return end
	}
}

// inheritedFiles returns the descriptors that the command got from its own caller, who may wait for a pipe or a lock
// among them. No child of the keeper gets them.
func inheritedFiles() (inherited []int) {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.CloseOnExec(fd)
			inherited = append(inherited, fd)
		}
	}
	return inherited
}
