package login

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote/internal/syncx"
)

const (
	agentListTimeout = 3 * time.Second
	// An agent may wait for a touch or a click before it signs.
	agentSignTimeout = time.Minute
)

// A keyring is the keys that one login can offer. It has a connection to the
// agent of its own, which it can close to get away from an agent that hangs.
type keyring struct {
	dialer    *Dialer
	route     *route
	agent     io.ReadWriteCloser // nil when there is none
	agentKeys []ssh.Signer
	close     func()
}

// An identity is a key or a certificate to offer.
type identity struct {
	name   string
	public ssh.PublicKey // nil if only the private key can tell
	ready  bool          // it can sign without a passphrase
	// private is called once the server has said that it would take the key.
	private func(context.Context) (ssh.Signer, error)
}

func (d *Dialer) openKeyring(ctx context.Context, r *route) *keyring {
	k := &keyring{dialer: d, route: r, close: func() {}}
	if r.AgentSocket == "" || r.choice.Only != nil {
		return k
	}
	socket, err := dialAgent(ctx, r.AgentSocket)
	if err != nil {
		d.logf(r, "no agent: %v", err)
		return k
	}
	hangUp := func() { _ = socket.Close() }
	detach := context.AfterFunc(ctx, hangUp)
	k.agent = socket
	k.close = func() {
		detach()
		hangUp()
	}
	defer syncx.PauseTimeout(ctx)()
	defer time.AfterFunc(agentListTimeout, hangUp).Stop()
	k.agentKeys, err = agent.NewClient(socket).Signers()
	if err != nil {
		d.warn("the ssh agent at %s does not answer", r.AgentSocket)
	}
	return k
}

// identities puts the likeliest keys first, since sshd allows few tries:
// the files that the user named, the agent's other keys, and then the default
// files and those that need a passphrase.
func (k *keyring) identities() []identity {
	var first, fromAgent, last []identity
	named := !areDefaultKeyFiles(k.route.IdentityFiles)
	var certificates []string
	for _, name := range k.route.CertificateFiles {
		certificates = append(certificates, k.route.ExpandPath(name))
	}
	for _, name := range k.route.IdentityFiles {
		path := k.route.ExpandPath(name)
		certificates = append(certificates, strings.TrimSuffix(path, ".pub")+"-cert.pub")
		key, inAgent, ok := k.fromFile(path)
		switch {
		case ok && (inAgent || named && key.ready):
			first = append(first, key)
		case ok:
			last = append(last, key)
		}
	}
	for _, signer := range k.agentKeys {
		fromAgent = append(fromAgent, k.fromAgent("the agent's "+ssh.FingerprintSHA256(signer.PublicKey()), signer))
	}

	var all []identity
	add := func(key identity) {
		if !slices.ContainsFunc(all, func(other identity) bool { return sameKey(other.public, key.public) }) {
			all = append(all, key)
		}
	}
	for i, key := range slices.Concat(first, fromAgent, last) {
		for _, path := range certificates {
			if certificate, ok := readPublicKey(path).(*ssh.Certificate); ok && sameKey(certificate.Key, key.public) {
				add(identity{name: path, public: certificate, ready: key.ready, private: key.private})
			}
		}
		onlyInAgent := i >= len(first) && i < len(first)+len(fromAgent)
		if !onlyInAgent || !k.route.IdentitiesOnly {
			add(key)
		}
	}
	return all
}

// areDefaultKeyFiles knows the list that ssh falls back to by its shape, since
// it differs between versions.
func areDefaultKeyFiles(files []string) bool {
	return len(files) >= 4 && !slices.ContainsFunc(files, func(file string) bool { return !strings.HasPrefix(file, "~/.ssh/id_") })
}

func (k *keyring) fromFile(path string) (key identity, inAgent, ok bool) {
	file := k.dialer.keyFiles.Get(path)
	key, inAgent, ok = k.fromKeyFile(file, path)
	if ok && !key.ready && file.needsSSH == nil && k.route.MayUseKeychain {
		key.private = func(context.Context) (ssh.Signer, error) { return nil, &needsSSHError{reason: "UseKeychain"} }
	}
	return key, inAgent, ok
}

func (k *keyring) fromKeyFile(file *keyFile, path string) (key identity, inAgent, ok bool) {
	file.load(path)
	key = identity{name: path, public: file.public, ready: file.plain != nil}
	if file.plain != nil {
		key.private = func(context.Context) (ssh.Signer, error) { return file.plain, nil }
		inAgent = slices.ContainsFunc(k.agentKeys, func(signer ssh.Signer) bool { return sameKey(signer.PublicKey(), file.public) })
		return key, inAgent, true
	}
	for _, signer := range k.agentKeys {
		if sameKey(signer.PublicKey(), file.public) {
			return k.fromAgent(path, signer), true, true
		}
	}
	if file.unusable != nil {
		if !os.IsNotExist(file.unusable) {
			k.dialer.warn("cannot use the key %s: %v", path, file.unusable)
		}
		return key, false, false
	}
	key.private = func(ctx context.Context) (ssh.Signer, error) {
		if !k.dialer.canAsk(k.route) {
			return file.unlock(ctx, nil)
		}
		return file.unlock(ctx, k.dialer.user)
	}
	return key, false, true
}

func (k *keyring) fromAgent(name string, signer ssh.Signer) identity {
	private := func(ctx context.Context) (ssh.Signer, error) {
		sign := func(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
			defer syncx.PauseTimeout(ctx)()
			defer time.AfterFunc(agentSignTimeout, func() { _ = k.agent.Close() }).Stop()
			signature, err := signWith(signer, random, data, algorithm)
			if err != nil {
				return nil, hint.With(fmt.Errorf("the agent would not sign with %s", name),
					"unlock the agent or confirm its request; ssh-add -l lists its keys")
			}
			return signature, nil
		}
		return &lazySigner{public: signer.PublicKey(), sign: sign}, nil
	}
	return identity{name: name, public: signer.PublicKey(), ready: true, private: private}
}

// signer returns a key to offer, which tells failed if it cannot sign.
func (key identity) signer(ctx context.Context, failed func(error)) (ssh.Signer, error) {
	if key.public == nil {
		return key.private(ctx)
	}
	return &lazySigner{public: key.public, sign: func(random io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
		private, err := key.private(ctx)
		if err == nil {
			signature, err = signWith(private, random, data, algorithm)
		}
		if err != nil {
			failed(err)
		}
		return signature, err
	}}, nil
}

// A lazySigner gets its private key only when it signs. It is an ssh.AlgorithmSigner, without which RSA would use SHA-1.
type lazySigner struct {
	public ssh.PublicKey
	sign   func(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error)
}

func (s *lazySigner) PublicKey() ssh.PublicKey { return s.public }

func (s *lazySigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.sign(random, data, "")
}

func (s *lazySigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	return s.sign(random, data, algorithm)
}

func signWith(signer ssh.Signer, random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	if byAlgorithm, ok := signer.(ssh.AlgorithmSigner); ok {
		return byAlgorithm.SignWithAlgorithm(random, data, algorithm)
	}
	return signer.Sign(random, data)
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && slices.Equal(a.Marshal(), b.Marshal())
}
