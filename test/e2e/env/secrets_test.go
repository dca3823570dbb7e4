//go:build linux

package env_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const privateText = "KEY=stays-on-the-client\n"

// writePrivateFiles puts into dir what must stay on the client.
func writePrivateFiles(u *user.User, dir string) {
	for _, name := range []string{".env.local", "sub/.git/config", "py311/pyvenv.cfg", "py311/lib/torch.py", "__pycache__/a.pyc", ".aws/credentials"} {
		u.Write(dir+"/"+name, privateText)
	}
}

func TestPrivateFilesReachNoImageAndNoHost(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, compose1Host, compose5Host)
	alice := newProject(t, "", hosts...)
	alice.Write(".env", "PASSWORD=pa$word\n")
	for _, dir := range []string{"docker", "data"} {
		writePrivateFiles(alice, dir)
	}
	alice.Write("data/set.csv", "")
	alice.Write("docker/settings", "MODE=1\n")
	alice.Write("docker/token.txt", "token")
	alice.Write("docker/.netrc", "named")
	alice.Write("docker/Dockerfile", "FROM lab/base\nCOPY . /app\nCOPY .netrc /root/\n")
	alice.Write("docker/compose.yaml", `services:
  train:
    build: .
    network_mode: none
    env_file: [.env, settings]
    secrets: [token]
    volumes: ['../data:/data', './.env:/mounted']
secrets:
  token: {file: token.txt}
`)
	const look = "cd /; find app data -type f | sort | xargs; cat mounted run/secrets/token"
	for _, host := range hosts {
		equal(t, "in the container", alice.OK("on", host.Name, "run", "--service", "train", "--", look).Stdout,
			"app/.netrc app/Dockerfile app/compose.yaml data/set.csv\nPASSWORD=pa$word\ntoken")
		alice.OK("on", host.Name, "run", "--", "test -e data/set.csv")
		equal(t, "private files on the host", host.FilesHolding(t, strings.TrimSpace(privateText)), "")
	}

	alice.OK("run", "--dry-run", "--", "true").Says("would upload 6 files", "  data/set.csv", "data/py311 (virtual environment)", "docker/sub/.git (version control)")
	alice.OK("run", "--dry-run", "--json", "--service", "train").Says(`{"path":"docker/.netrc","bytes":5}`, `{"path":"data/.env.local","reason":"env file"}`)
	alice.OK("deploy", "train", "--dry-run").Says("  docker/Dockerfile", "  data/set.csv", "docker/.aws (credentials)").Omits("fleet-env")
	alice.Write(".fleetignore", "!data/.env.local\n")
	equal(t, "a file that is named", alice.OK("run", "--", "cat data/.env.local").Stdout, privateText)
}

func TestIncludedAndExtendedFilesHaveTheirVariables(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, compose5Host)[0]
	alice := newProject(t, "", host)
	alice.Write(".env", "OVER=outer\n")
	alice.Write("compose.yaml", "include: ['$PWD/part/compose.yaml']\n")
	alice.Write("part/.env", "OVER=inner\nOWN=pa$word\n")
	alice.Write("part/compose.yaml", `services:
  train:
    extends: {file: base/base.yaml, service: base}
    environment: ["V_INCLUDED=${OVER} ${OWN}"]
---
services:
  train:
    environment: {V_SECOND: "${OWN}"}
`)
	alice.Write("part/base/base.yaml", "services:\n  base: {image: lab/base, network_mode: none, env_file: values}\n")
	alice.Write("part/base/values", "V_EXTENDED=${OWN}\n")
	result := alice.OK("run", "--service", "train", "--", "python3", "-c", printValues).Omits("warning")
	sameValues(t, "included", result.Stdout, 1, map[string]string{"V_INCLUDED": "outer pa$word", "V_SECOND": "pa$word", "V_EXTENDED": "pa$word"})
}
