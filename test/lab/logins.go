package lab

import (
	"fmt"
	"path"
)

// Password is every login's, for sudo and for hosts whose sshd takes passwords.
const Password = "lab-password"

const passwordHash = "$6$rounds=1000$fleetlab$i0cWoZ20k87cevbfuJaKSpwW8Yuon8r2QLiRRt1iANohtiMJ.cdZ/2uYX08PDVplJ4o0Ujh.f24IN7InmfFeq0"

type account struct {
	name string
	id   int // of the user and of its group
}

var logins = []account{{"alice", 2001}, {"bob", 2002}, {"carol", 2003}}

// userID panics on a name that the lab does not have, which is a mistake in the test.
func userID(login string) int {
	for _, account := range append([]account{{"root", 0}}, logins...) {
		if account.name == login {
			return account.id
		}
	}
	panic(fmt.Sprintf("lab: there is no login %q", login))
}

// writeAccounts replaces the machine's users, and its rules for logging in, with the lab's.
func writeAccounts(files *tree, homes, rootHome, shell string) {
	passwd := "root:x:0:0::" + rootHome +
		":/bin/bash\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin\nnobody:x:65534:65534::/:/usr/sbin/nologin\n"
	group := "root:x:0:\ntty:x:5:\ndocker:x:2000:alice,bob\nnogroup:x:65534:\n"
	shadow := "root:*:20000::::::\n"
	sudoers := "Defaults !lecture, !fqdn, secure_path=/usr/local/bin:" + systemPath + "\nroot ALL=(ALL:ALL) ALL\n"
	for _, login := range logins {
		passwd += fmt.Sprintf("%s:x:%d:%[2]d::%s:%s\n", login.name, login.id, path.Join(homes, login.name), shell)
		group += fmt.Sprintf("%s:x:%d:\n", login.name, login.id)
		shadow += fmt.Sprintf("%s:%s:20000::::::\n", login.name, passwordHash)
		sudoers += login.name + " ALL=(ALL:ALL) ALL\n"
	}
	files.write("/etc/passwd", passwd, 0o644, 0)
	files.write("/etc/group", group, 0o644, 0)
	files.write("/etc/shadow", shadow, 0o600, 0)
	files.write("/etc/sudoers", sudoers, 0o440, 0)
	for _, service := range []string{"sshd", "sudo", "sudo-i"} {
		files.write("/etc/pam.d/"+service,
			"auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n", 0o644, 0)
	}
}

// asLogin is the start of a command line that runs the rest as login, with its groups.
func asLogin(login string) []string {
	id := fmt.Sprint(userID(login))
	return []string{"setpriv", "--reuid", id, "--regid", id, "--init-groups"}
}

func loginEnvironment(login, home, searchPath string) []string {
	return []string{"HOME=" + home, "USER=" + login, "LOGNAME=" + login, "PATH=" + searchPath, "LANG=C.UTF-8"}
}
