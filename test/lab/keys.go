package lab

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

// RSA keys are slow to make, so all hosts have the same one.
var sharedRSAKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func newKey(kind string) (crypto.Signer, error) {
	switch kind {
	case "rsa":
		return sharedRSAKey()
	case "ecdsa":
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	_, key, err := ed25519.GenerateKey(nil)
	return key, err
}

// writeKey makes a keypair at path and path.pub, and returns the line in the latter.
func writeKey(files *tree, kind, path string, uid int) (line string) {
	var private *pem.Block
	files.do(path, func(string) error {
		key, err := newKey(kind)
		if err != nil {
			return err
		}
		public, err := ssh.NewPublicKey(key.Public())
		if err != nil {
			return err
		}
		line = string(ssh.MarshalAuthorizedKey(public))
		private, err = ssh.MarshalPrivateKey(key, "")
		return err
	})
	if files.err == nil {
		files.write(path, string(pem.EncodeToMemory(private)), 0o600, uid)
		files.write(path+".pub", line, 0o644, uid)
	}
	return line
}

var knownHostsLock sync.Mutex

// setKnownHost replaces the keys that the client's logins know under names, and leaves their other lines alone.
func setKnownHost(names string, keys []string) error {
	knownHostsLock.Lock()
	defer knownHostsLock.Unlock()
	files := tree{root: "/"}
	for _, login := range logins {
		path := Home(login.name) + "/.ssh/known_hosts"
		known, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(known))), func(line string) bool {
			return strings.HasPrefix(line, names+" ")
		})
		for _, key := range keys {
			lines = append(lines, names+" "+key)
		}
		files.write(path, strings.Join(lines, ""), 0o600, login.id)
	}
	return files.err
}
