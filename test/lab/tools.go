package lab

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	toolsVariable = "FLEET_LAB_TOOLS"
	systemPath    = "/usr/sbin:/usr/bin:/sbin:/bin"
)

var pluginDirs = []string{"/usr/libexec/docker/cli-plugins", "/usr/lib/docker/cli-plugins"}

// notInstalledError names what this machine lacks. It makes a test skip rather than fail.
type notInstalledError string

func (e notInstalledError) Error() string { return string(e) + " is not installed" }

// systemProgram finds the distribution's program, whatever PATH holds. It is empty if there is none.
func systemProgram(name string) string {
	for dir := range strings.SplitSeq(systemPath, ":") {
		if _, err := os.Stat(dir + "/" + name); err == nil {
			return dir + "/" + name
		}
	}
	return ""
}

func needPrograms(names ...string) error {
	for _, name := range names {
		if name == "go" {
			if _, err := exec.LookPath(name); err == nil {
				continue
			}
		}
		if systemProgram(name) == "" {
			return notInstalledError(name)
		}
	}
	return nil
}

// toolsDir holds the programs that scripts/setup has fetched or built.
func toolsDir() string { return cmp.Or(os.Getenv(toolsVariable), "/var/cache/fleet-lab") + "/bin" }

// dockerPlugin finds a compiled docker-compose or docker-buildx, in the places that scripts/setup knows.
func dockerPlugin(name string) string {
	for _, dir := range append([]string{toolsDir(), "/usr/local/lib/docker/cli-plugins"}, pluginDirs...) {
		if path := filepath.Join(dir, name); startsWith(path, "\x7fELF") {
			return path
		}
	}
	return ""
}

// HasCompose reports whether this machine can give a host that kind of Compose.
func HasCompose(kind ComposeKind) bool {
	if kind == ComposeV1 {
		return startsWith(composeV1Path, "#!")
	}
	return kind == NoCompose || dockerPlugin("docker-compose") != ""
}

func startsWith(path, magic string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return string(start) == magic
}

// output runs a command for its trimmed stdout. An error holds all that it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%w\n%s%s", err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// eventually repeats try until it succeeds or the time is up.
func eventually(limit time.Duration, try func() error) error {
	deadline := time.Now().Add(limit)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
