//go:build linux

package env_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestAUserInAnImageHasANameAndAHome(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, compose5Host)[0]
	alice := newProject(t, "", host)
	alice.Write("who.py", `import os, pwd
os.makedirs(os.path.expanduser("~/.cache/torch"))
print(pwd.getpwuid(os.getuid()).pw_name, os.environ["HOME"], pwd.getpwuid(65534).pw_name)
`)
	alice.Write("image/Dockerfile", "FROM lab/base\nENV HOME=/root\nUSER 1234\n")
	const command = "command = 'python3 who.py'\nnetwork = 'none'\n"
	for name, keys := range map[string]string{"plain": "image = 'lab/base'", "built": "build = 'image'"} {
		alice.Write(name+".toml", command+keys)
		alice.OK("batch", name+".toml")
		equal(t, name, taskLogs(t, alice, name), "alice /home/alice nobody\n")
	}
	image := host.Run(t, "alice", "docker image ls --format '{{.Repository}}:{{.Tag}}' -f label=fleet.image")
	equal(t, "run", alice.OK("run", "--image", image, "--", "python3", "-c", alice.Read("who.py")).Stdout, "user1234 /home/alice nobody\n")
	equal(t, "the host's home", host.Run(t, "alice", "ls -d .cache/torch 2>/dev/null || :"), "")

	// What is mounted from the host is left as it is.
	before := host.Run(t, "alice", "cp /etc/passwd passwd && stat -c '%a %U' . && cksum passwd")
	alice.OK("run", "--image", image, "--volume", "~:/home/alice", "--volume", "~/passwd:/etc/passwd", "--", "true")
	equal(t, "mounted files", host.Run(t, "alice", "stat -c '%a %U' . && cksum passwd"), before)
}
