package keys

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
)

// A Type is a kind of keypair.
type Type string

// The types of keypair that fleet makes.
const (
	Ed25519 Type = "ed25519"
	RSA     Type = "rsa"
)

const rsaBits = 3072

// A Pair is a private key in a file that ssh reads, and its public half.
type Pair struct {
	Path   string
	Public ssh.PublicKey
}

// Type returns the pair's type.
func (p *Pair) Type() Type { return Type(strings.TrimPrefix(p.Public.Type(), "ssh-")) }

// Text returns a public key as its type and its base64.
func Text(key ssh.PublicKey) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) }

// readPair returns nil if there is no such file.
func readPair(path string) (*Pair, error) {
	text, err := textfile.ReadBytes(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("fleet's key cannot be read: %w", err), "make the file yours, with mode 0600")
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err == nil {
		return &Pair{path, signer.PublicKey()}, nil
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return &Pair{path, locked.PublicKey}, nil
	}
	return nil, hint.With(fmt.Errorf("fleet's key %s is damaged", path), "restore it, or move it away and run 'fleet keys setup'")
}

func makePair(path string, kind Type) (*Pair, error) {
	var (
		private crypto.Signer
		err     error
	)
	switch kind {
	case Ed25519:
		_, private, err = ed25519.GenerateKey(rand.Reader)
	case RSA:
		private, err = rsa.GenerateKey(rand.Reader, rsaBits)
	default:
		err = hint.Usage(fmt.Errorf("fleet makes no key of type %q", kind), "the types are %s and %s", Ed25519, RSA)
	}
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "fleet")
	if err != nil {
		return nil, err
	}
	if err := writeFile(path, pem.EncodeToMemory(block)); err != nil {
		return nil, err
	}
	return readPair(path)
}

// ensureFiles sets the mode that ssh insists on, and writes the public half beside the pair.
func (p *Pair) ensureFiles() error {
	if p == nil {
		return nil
	}
	if err := os.Chmod(p.Path, 0o600); err != nil {
		return cannotSave(err)
	}
	public := Text(p.Public) + " fleet\n"
	if text, _ := os.ReadFile(p.Path + ".pub"); string(text) == public {
		return nil
	}
	return writeFile(p.Path+".pub", []byte(public))
}

func writeFile(path string, content []byte) error {
	return cannotSave(atomicfile.Write(path, 0o600, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
}

func removeFiles(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cannotSave(err)
		}
	}
	return nil
}

func cannotSave(err error) error {
	if err == nil {
		return nil
	}
	return hint.With(fmt.Errorf("fleet's keys cannot be saved on this machine: %w", err),
		"make room there, or set XDG_CONFIG_HOME to a folder that you can write to")
}
