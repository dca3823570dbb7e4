package lab

import (
	"os"
)

// HangLogins lets people log in, and makes every command and SFTP session wait before its shell starts, until Wake.
func (h *Host) HangLogins(t T) {
	t.Helper()
	h.Run(t, "root", `umask 022 && : >/run/logins-hang && echo 'while [ -e /run/logins-hang ]; do sleep 0.2; done' >/etc/ssh/sshrc`)
}

// HangHome lets shells start, and makes whatever touches ~/.fleet wait in the kernel until Wake, as a lost NFS server does.
func (h *Host) HangHome(t T) {
	t.Helper()
	for _, login := range logins {
		h.Run(t, login.name, "mkdir -p .fleet")
		h.HangFolder(t, "/home/"+login.name+"/.fleet")
	}
}

// HangFolder covers a folder with a FUSE mount that nobody serves, until Wake.
func (h *Host) HangFolder(t T, folder string) {
	t.Helper()
	fuse, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	must(t, err)
	h.lock.Lock()
	h.hung = append(h.hung, fuse)
	h.lock.Unlock()
	mount := h.Command("root", "mount -i -c -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung "+folder)
	mount.ExtraFiles = []*os.File{fuse}
	_, err = output(mount)
	must(t, err)
}

// Wake undoes HangLogins, HangHome and HangFolder. What waited goes on.
func (h *Host) Wake(t T) {
	t.Helper()
	h.Run(t, "root", `rm -f /run/logins-hang /etc/ssh/sshrc && awk '$1 == "hung" { print $2 }' /proc/mounts | xargs -r umount -i -c --lazy`)
	h.abortHungMounts()
}

func (h *Host) abortHungMounts() {
	h.lock.Lock()
	defer h.lock.Unlock()
	for _, fuse := range h.hung {
		_ = fuse.Close()
	}
	h.hung = nil
}

// HoldLaunchLock takes the host's launch lock as bob, like a client that was suspended in the middle of a launch.
func (h *Host) HoldLaunchLock(t T) (release func()) {
	t.Helper()
	holder := h.Command("bob", `umask 0 && mkdir -p /var/tmp/fleet/launch && exec flock /var/tmp/fleet/launch sh -c 'echo && cat'`)
	stdin, err := holder.StdinPipe()
	must(t, err)
	stdout, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)
	return func() {
		_ = stdin.Close()
		_ = holder.Wait() // Reset may have killed it
	}
}
