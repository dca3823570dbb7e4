// Package keys keeps fleet's own keypair, edits the text of authorized_keys,
// and checks and records SSH host keys by OpenSSH's rules.
package keys

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

// A Host is a server as known_hosts files name it.
type Host struct {
	Name  string   // the host name or address, or the HostKeyAlias
	Port  int      // 0 or 22 for the default port, and for an alias
	Files []string // the known_hosts files that apply; they need not exist
}

// String returns the name under which the host's key is recorded.
func (h Host) String() string {
	if h.Port == 0 || h.Port == 22 {
		return strings.ToLower(h.Name)
	}
	return fmt.Sprintf("[%s]:%d", strings.ToLower(h.Name), h.Port)
}

func (h Host) withoutPort() Host {
	h.Port = 0
	return h
}

// KnownHosts checks host keys against known_hosts files, which it reads again
// when they change. The zero value is ready, and safe for concurrent use.
type KnownHosts struct {
	mu    sync.Mutex
	files map[string]*snapshot
	// adding makes the check and the write of Add one step.
	adding sync.Mutex
}

// An UnknownError says that no file has a key for the host.
type UnknownError struct {
	Key ssh.PublicKey // the plain key, also when the host showed a certificate
	// Certificate says why the host's certificate was not accepted although a
	// trusted authority signed it. It is nil in every other case.
	Certificate error
}

func (e *UnknownError) Error() string {
	message := fmt.Sprintf("the host key is not known (%s)", Fingerprint(e.Key))
	if e.Certificate != nil {
		message += ", and " + e.Certificate.Error()
	}
	return message
}

// A ChangedError says that the host is known by another key.
type ChangedError struct {
	Key  ssh.PublicKey // what the host showed
	File string        // where the other key is
	Line int
}

func (e *ChangedError) Error() string {
	return fmt.Sprintf("the host key has changed: %s is not the key at %s:%d", Fingerprint(e.Key), e.File, e.Line)
}

// A RevokedError says that the host's key, or its authority, is marked @revoked.
type RevokedError struct {
	File string
	Line int
}

func (e *RevokedError) Error() string {
	return fmt.Sprintf("the host key is revoked at %s:%d", e.File, e.Line)
}

// Fingerprint returns a key's type and hash, to compare with ssh-keygen -l.
func Fingerprint(key ssh.PublicKey) string {
	return key.Type() + " " + ssh.FingerprintSHA256(key)
}

// Check returns nil if key is the host's. Otherwise it returns an
// *UnknownError, a *ChangedError, a *RevokedError or a failure to read a file.
func (k *KnownHosts) Check(host Host, key ssh.PublicKey) error {
	entries, err := k.lookUp(host)
	if err != nil {
		return err
	}
	result := checkEntries(host, entries, key)
	if host.String() == host.withoutPort().String() {
		return result
	}
	// An entry without a port vouches for every port, or revokes a key on all
	// of them, but another key there is only another server on that machine.
	entries, err = k.lookUp(host.withoutPort())
	if err != nil {
		return err
	}
	portless := checkEntries(host, entries, key)
	if _, revoked := errors.AsType[*RevokedError](portless); revoked {
		return portless
	}
	if _, unknown := errors.AsType[*UnknownError](result); unknown && portless == nil {
		return nil
	}
	return result
}

func checkEntries(host Host, entries []entry, key ssh.PublicKey) error {
	certificate, certified := key.(*ssh.Certificate)
	if certified {
		key = certificate.Key
	}
	for _, e := range entries {
		if e.marker == markerRevoked && (e.holds(key) || certified && e.holds(certificate.SignatureKey)) {
			return &RevokedError{File: e.file, Line: e.line}
		}
	}
	unknown := &UnknownError{Key: key}
	var changed error
	for _, e := range entries {
		switch {
		case e.marker == markerAuthority && certified && e.holds(certificate.SignatureKey):
			unknown.Certificate = checkCertificate(host, certificate)
			if unknown.Certificate == nil {
				return nil
			}
		case e.marker == "" && e.holds(key):
			return nil
		case e.marker == "" && (changed == nil || e.key.Type() == key.Type()):
			changed = &ChangedError{Key: key, File: e.file, Line: e.line}
		}
	}
	if changed != nil {
		return changed
	}
	return unknown
}

func checkCertificate(host Host, certificate *ssh.Certificate) error {
	if certificate.CertType != ssh.HostCert {
		return errors.New("its certificate is a user's, not a host's")
	}
	named := slices.IndexFunc(certificate.ValidPrincipals, func(principal string) bool {
		return matchWildcards(principal, strings.ToLower(host.Name))
	})
	if named < 0 {
		return fmt.Errorf("its certificate is for %q, not for %q", certificate.ValidPrincipals, host.Name)
	}
	if err := new(ssh.CertChecker).CheckCert(certificate.ValidPrincipals[named], certificate); err != nil {
		return fmt.Errorf("its certificate is not valid: %s", strings.TrimPrefix(err.Error(), "ssh: "))
	}
	return nil
}

// Prefer orders host key algorithms so that those the files can vouch for come
// first, and reports whether there are any. Without this order, a server with
// several keys may show one that was never recorded.
func (k *KnownHosts) Prefer(host Host, algorithms []string) (ordered []string, known bool) {
	for _, name := range []Host{host, host.withoutPort()} {
		entries, _ := k.lookUp(name) // Check reports a file that cannot be read.
		for _, algorithm := range algorithms {
			vouched := slices.ContainsFunc(entries, func(e entry) bool { return e.vouchesFor(algorithm) })
			if vouched && !slices.Contains(ordered, algorithm) {
				ordered = append(ordered, algorithm)
			}
		}
	}
	known = len(ordered) > 0
	for _, algorithm := range algorithms {
		if !slices.Contains(ordered, algorithm) {
			ordered = append(ordered, algorithm)
		}
	}
	return ordered, known
}

// Entries returns the markers and keys of all lines that bear on the host.
func (k *KnownHosts) Entries(host Host) (lines []string) {
	for _, name := range []Host{host, host.withoutPort()} {
		entries, err := k.lookUp(name)
		if err != nil {
			lines = append(lines, err.Error())
		}
		for _, e := range entries {
			lines = append(lines, e.marker+" "+e.encodedKey)
		}
	}
	return lines
}

func (e entry) holds(key ssh.PublicKey) bool {
	return bytes.Equal(e.key.Marshal(), key.Marshal())
}

func (e entry) vouchesFor(algorithm string) bool {
	switch e.marker {
	case markerAuthority:
		return strings.HasSuffix(algorithm, "-cert-v01@openssh.com")
	case markerRevoked:
		return false
	}
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		algorithm = ssh.KeyAlgoRSA
	}
	return algorithm == e.key.Type()
}
