package lab

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

const sshLogPath = "/var/log/sshd.log"

// layOut makes the host's file system, a private overlay of the machine's, and returns its public host keys.
func (h *Host) layOut() (hostKeys []string, err error) {
	files := tree{root: h.dir}
	files.mount("tmpfs", "/", "mode=755")
	files.do("/root", func(root string) error { return overlay(machineDir, h.dir, root) })
	files.root = h.root

	for _, dir := range []string{"/dev", "/run", "/home", "/root", "/usr/local", "/var/log"} {
		files.mount("tmpfs", dir, "mode=755")
	}
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		files.mount("tmpfs", dir, "mode=1777")
	}
	for _, dir := range []string{"/run/sshd", "/run/client", "/run/proc-driver", "/usr/local/bin"} {
		files.mkdir(dir, 0o755, 0)
	}
	files.mkdir("/run/lock", 0o777|os.ModeSticky, 0)
	files.bind(binDir, binDir)
	writeDevices(&files)
	writeNetworkFiles(&files, h.Name, h.Addr)
	writeAccounts(&files, "/home", "/root", systemProgram(h.spec.Shell))
	h.writeHomes(&files)
	h.installDriver(&files)
	h.installDocker(&files)
	h.installPodman(&files)
	h.installApptainer(&files)
	hostKeys = h.configureSSHD(&files)
	return hostKeys, files.err
}

func writeDevices(files *tree) {
	for name, minor := range map[string]int{"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9} {
		files.node(name, 1, minor)
	}
	files.node("tty", 5, 0)
	files.node("ptmx", 5, 2)
	files.mount("devpts", "/dev/pts", "newinstance,gid=5,mode=620,ptmxmode=666")
	files.link("/dev/fd", "/proc/self/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		files.link("/dev/"+name, fmt.Sprint("/proc/self/fd/", fd))
	}
}

var sharedHomesLock sync.Mutex

func (h *Host) writeHomes(files *tree) {
	if h.spec.SharedHome != "" {
		sharedHomesLock.Lock()
		defer sharedHomesLock.Unlock()
		shared := scratchDir + "/shared/home-" + url.PathEscape(h.spec.SharedHome)
		files.err = cmp.Or(files.err, os.MkdirAll(shared, 0o755))
		files.bind(shared, "/home")
	}
	for _, login := range logins {
		home := "/home/" + login.name
		if _, err := os.Stat(h.Path(home)); err != nil {
			files.mkdir(home, 0o750, login.id)
			files.mkdir(home+"/.ssh", 0o700, login.id)
			files.write(home+"/.ssh/authorized_keys", clientKeys[login.name], 0o600, login.id)
		}
		if h.spec.RC != "" {
			rcFile := path.Join(home, rcFiles[h.spec.Shell])
			for dir := path.Dir(rcFile); dir != home; dir = path.Dir(dir) {
				files.mkdir(dir, 0o700, login.id)
			}
			files.write(rcFile, h.spec.RC+"\n", 0o600, login.id)
		}
	}
}

func (h *Host) configureSSHD(files *tree) (hostKeys []string) {
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		hostKeys = append(hostKeys, writeKey(files, kind, "/etc/ssh/ssh_host_"+kind+"_key", 0))
	}
	defaults := []string{
		fmt.Sprint("Port ", h.Port), "PidFile /run/sshd.pid", "LogLevel VERBOSE", "UsePAM yes", "PrintMotd no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "Subsystem sftp /usr/lib/openssh/sftp-server",
		"SetEnv " + strings.Join(goSettings, " "),
	}
	// The lab's lines must come before any Match block, and sshd refuses a second Subsystem of one name.
	blocks := slices.IndexFunc(h.spec.SSHD, func(line string) bool { return keyword(line) == "match" })
	if blocks < 0 {
		blocks = len(h.spec.SSHD)
	}
	global := h.spec.SSHD[:blocks]
	defaults = slices.DeleteFunc(defaults, func(line string) bool {
		return slices.ContainsFunc(global, func(own string) bool { return keyword(own) == keyword(line) })
	})
	files.write("/etc/ssh/sshd_config", strings.Join(slices.Concat(defaults, h.spec.SSHD), "\n")+"\n", 0o644, 0)
	return hostKeys
}

func keyword(line string) string {
	word, _, _ := strings.Cut(strings.TrimSpace(line), " ")
	return strings.ToLower(word)
}
