package login

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/syncx"
)

const passphraseTries = 3

// A keyFile is an IdentityFile, read once and unlocked once for all hosts.
type keyFile struct {
	loading  sync.Once
	path     string
	text     []byte
	public   ssh.PublicKey  // nil when it is locked up with the private key
	plain    ssh.Signer     // nil unless the file is usable as it is
	needsSSH *needsSSHError // set when only ssh can use the file
	unusable error

	mu       syncx.Mutex
	unlocked ssh.Signer
	gaveUp   error
}

func (f *keyFile) load(path string) {
	f.loading.Do(func() {
		f.path = path
		f.public = readPublicKey(path)
		if f.public != nil {
			f.unusable = errors.New("it is a public key, and the agent does not hold it")
			return
		}
		f.public = readPublicKey(path + ".pub")
		f.text, f.unusable = textfile.ReadBytes(path)
		if f.unusable == nil {
			f.parse()
		}
	})
}

func (f *keyFile) parse() {
	signer, err := ssh.ParsePrivateKey(f.text)
	if err == nil {
		f.plain, f.public = signer, signer.PublicKey()
		return
	}
	block, _ := pem.Decode(f.text)
	if block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		f.unusable = errors.New("it is not a private key that ssh reads")
		return
	}
	_, readable := errors.AsType[*ssh.PassphraseMissingError](err)
	var header struct {
		Cipher, KDF, KDFOptions string
		Keys                    uint32
		Public                  []byte
		Rest                    []byte `ssh:"rest"`
	}
	if body, ok := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00")); ok && ssh.Unmarshal(body, &header) == nil {
		readable = readable && (header.Cipher == "aes256-ctr" || header.Cipher == "aes256-cbc")
		if public, err := ssh.ParsePublicKey(header.Public); err == nil {
			f.public = public
		}
	}
	securityKey := f.public != nil && strings.HasPrefix(f.public.Type(), "sk-")
	if securityKey || !readable {
		f.needsSSH = &needsSSHError{reason: "the key " + f.path, securityKey: securityKey}
	}
}

// unlock asks for the passphrase, unless user is nil.
func (f *keyFile) unlock(ctx context.Context, user *prompt.User) (ssh.Signer, error) {
	if f.needsSSH != nil {
		return nil, f.needsSSH
	}
	unlock, err := f.mu.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if f.unlocked != nil || f.gaveUp != nil {
		return f.unlocked, f.gaveUp
	}
	locked := func(why string) error {
		return hint.With(fmt.Errorf("the key %s %s", f.path, why), "give it to your agent: %s", display.Command("ssh-add", f.path))
	}
	if user == nil {
		return nil, locked("needs its passphrase, and there is no terminal or BatchMode is on")
	}
	question := fmt.Sprintf("Passphrase of the key %s:", f.path)
	for range passphraseTries {
		passphrase, err := user.Secret(ctx, question)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil || passphrase == "" {
			break
		}
		f.unlocked, err = ssh.ParsePrivateKeyWithPassphrase(f.text, []byte(passphrase))
		if err == nil {
			return f.unlocked, nil
		}
		question = fmt.Sprintf("That was wrong.\nPassphrase of the key %s:", f.path)
	}
	f.gaveUp = locked("was not unlocked")
	return nil, f.gaveUp
}

// readPublicKey returns nil unless the file holds a public key or a certificate.
func readPublicKey(path string) ssh.PublicKey {
	text, err := textfile.ReadBytes(path)
	if err != nil {
		return nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return nil
	}
	return key
}
