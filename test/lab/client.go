package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
)

const (
	clientName  = "laptop"
	clientHomes = scratchDir + "/home"
)

// clientKeys holds each login's public key.
var clientKeys = map[string]string{}

func setUpClient() error {
	err := errors.Join(os.Setenv("TMPDIR", tempDir), os.Unsetenv("SSH_AUTH_SOCK"), os.Unsetenv("DOCKER_HOST"), rememberBuildSettings())
	files := tree{root: "/", err: err}
	files.mkdir(tempDir, 0o777|os.ModeSticky, 0)
	files.mkdir(binDir, 0o755, buildUID)
	files.mkdir(Home("root"), 0o700, 0)
	writeAccounts(&files, clientHomes, Home("root"), "/bin/bash")
	writeNetworkFiles(&files, clientName, clientAddr)
	for _, login := range logins {
		files.mkdir(Home(login.name), 0o755, login.id)
		files.mkdir(Home(login.name)+"/.ssh", 0o700, login.id)
		clientKeys[login.name] = writeKey(&files, "ed25519", Home(login.name)+"/.ssh/id_ed25519", login.id)
	}
	if files.err != nil {
		return files.err
	}
	return startNetwork()
}

// Home is the login's home folder on the client.
func Home(login string) string { return clientHomes + "/" + login }

// Command runs a program on the client as login, in its home and with a clean environment.
func Command(login, program string, args ...string) *exec.Cmd {
	line := slices.Concat(asLogin(login), []string{program}, args)
	cmd := exec.Command(systemProgram(line[0]), line[1:]...)
	cmd.Err = errUnavailable
	cmd.Dir = Home(login)
	cmd.Env = append(loginEnvironment(login, Home(login), binDir+":/usr/bin:/bin"), "TMPDIR="+tempDir)
	return cmd
}

// TempDir makes a folder on the client that login owns, and removes it when the test ends.
func TempDir(t testing.TB, login string) string {
	t.Helper()
	Require(t)
	dir, err := os.MkdirTemp(tempDir, login+"-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, errors.Join(os.Chown(dir, userID(login), userID(login)), os.Chmod(dir, 0o755)))
	return dir
}

// SSHConfig writes a file for ssh's -F with which the test process, which is root, connects as login.
// Lines put before its own win over them.
func SSHConfig(t testing.TB, login string) string {
	t.Helper()
	path := TempDir(t, "root") + "/ssh_config"
	config := fmt.Sprintf("Host *\n  User %s\n  IdentityFile %s/.ssh/id_ed25519\n  UserKnownHostsFile %[2]s/.ssh/known_hosts\n",
		login, Home(login))
	must(t, os.WriteFile(path, []byte(config), 0o644))
	return path
}

// need is Require for callers that may not be tests.
func need(t T) {
	t.Helper()
	if test, ok := t.(testing.TB); ok {
		Require(test)
	}
	must(t, errUnavailable)
}
