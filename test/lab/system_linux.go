package lab

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

func mount(kind, source, target, options string) error {
	if err := syscall.Mount(source, target, kind, 0, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", kind, target, err)
	}
	return nil
}

func bind(source, target string) error {
	if err := syscall.Mount(source, target, "", syscall.MS_BIND|syscall.MS_REC, ""); err != nil {
		return fmt.Errorf("bind %s on %s: %w", source, target, err)
	}
	return nil
}

// unmount detaches a mount with all that is mounted below it.
func unmount(target string) error {
	return os.NewSyscallError("unmount "+target, syscall.Unmount(target, syscall.MNT_DETACH))
}

// makeNode makes a character device that everyone may use.
func makeNode(path string, major, minor int) error {
	if err := syscall.Mknod(path, syscall.S_IFCHR, major<<8|minor); err != nil {
		return fmt.Errorf("make %s: %w", path, err)
	}
	return os.Chmod(path, 0o666)
}

// isolate makes the command the first process of a host, out of reach of the terminal's signals.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Setsid: true}
}

func runAs(cmd *exec.Cmd, uid, gid int) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}

// owner is root for a path that does not exist.
func owner(path string) (uid, gid int) {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat)
	return int(stat.Uid), int(stat.Gid)
}
