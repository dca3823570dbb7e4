package jobssh

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
)

const (
	// hostKeyAlias is the name under which ssh knows every job, so that no job's name gets into a known_hosts.
	hostKeyAlias   = "fleet-job"
	knownHostsFile = "known_hosts"
)

// HostKey returns the server's key, which lies in dir beside a known_hosts that has it. It makes what is missing or damaged.
func HostKey(dir string) (ssh.Signer, error) {
	key, err := ensureHostKey(dir)
	if err != nil {
		return nil, hint.With(fmt.Errorf("the key that ssh knows jobs by cannot be saved: %w", err), "make %s yours and writable", dir)
	}
	return key, nil
}

func ensureHostKey(dir string) (ssh.Signer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock")) // an editor connects several times at once
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()

	keyFile := filepath.Join(dir, "host_key")
	text, _ := os.ReadFile(keyFile) // nothing but the file beside it depends on this key
	key, err := ssh.ParsePrivateKey(text)
	if err != nil {
		key, err = makeKey(keyFile)
	}
	if err != nil {
		return nil, err
	}
	line := hostKeyAlias + " " + keys.Text(key.PublicKey()) + "\n"
	knownHosts := filepath.Join(dir, knownHostsFile)
	if known, _ := os.ReadFile(knownHosts); string(known) == line {
		return key, nil
	}
	return key, writePrivate(knownHosts, []byte(line))
}

func makeKey(file string) (ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, hostKeyAlias)
	if err != nil {
		return nil, err
	}
	if err := writePrivate(file, pem.EncodeToMemory(block)); err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(private)
}

func writePrivate(file string, content []byte) error {
	return atomicfile.Write(file, 0o600, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}
