//go:build linux

package env_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// asPipe makes a file of the project a named pipe. The function that it returns waits for a reader, and opens the other end.
func asPipe(t *testing.T, u *user.User, name string) (awaitReader func() *os.File) {
	t.Helper()
	_ = os.Remove(u.Path(name)) // it need not be there
	if err := syscall.Mkfifo(u.Path(name), 0o644); err != nil {
		t.Fatal(err)
	}
	return func() (writer *os.File) {
		user.Eventually(t, "fleet reads "+name, func() bool {
			writer, _ = os.OpenFile(u.Path(name), os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return writer != nil
		})
		t.Cleanup(func() { _ = writer.Close() })
		return writer
	}
}

func TestCtrlCEndsTheWaitForAPipe(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	for _, c := range []struct{ pipe, line string }{
		{".env", "deploy train"}, {".env", "run -- true"}, {".env", "batch b.toml"},
		{".fleetignore", "run -- true"}, {"compose.yaml", "deploy train"}, {"b.toml", "batch b.toml"}, {"fleet.toml", "ps"},
		{"hosts", "--hostfile hosts ps"}, {"key", "-i key ps"}, {"ssh_config", "-F ssh_config ps"},
	} {
		alice := newProject(t, "", host)
		alice.Write("compose.yaml", serviceWithEnvFile)
		alice.Write("b.toml", "command = 'true'\n")
		awaitReader := asPipe(t, alice, c.pipe)
		fleet := alice.Start(strings.Fields(c.line)...)
		awaitReader()
		fleet.Signal(syscall.SIGINT).Wait().Exits(130)
	}
}

func TestAPipeThatIsWrittenOnceServesAsTheEnvFile(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "", lab.Start(t, compose5Host)[0])
	alice.Write("docker/compose.yaml", serviceWithEnvFile)
	awaitReader := asPipe(t, alice, ".env")
	fleet := alice.Start("run", "--service", "train", "--", "echo $TOKEN")
	writer := awaitReader()
	if _, err := writer.WriteString("TOKEN=from-the-vault\n"); err != nil {
		t.Fatal(err)
	}
	_ = writer.Close()
	equal(t, "the value", fleet.Wait().Exits(0).Stdout, "from-the-vault\n")
}
