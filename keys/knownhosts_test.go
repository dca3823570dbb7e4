package keys_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleet/fleet/keys"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSigner(t *testing.T) ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return signer
}

func keyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "known_hosts")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func verdictOf(err error) string {
	if err == nil {
		return "known"
	} else if _, ok := errors.AsType[*keys.UnknownError](err); ok {
		return "unknown"
	} else if _, ok := errors.AsType[*keys.ChangedError](err); ok {
		return "changed"
	} else if _, ok := errors.AsType[*keys.RevokedError](err); ok {
		return "revoked"
	}
	return err.Error()
}

func TestCheck(t *testing.T) {
	key, other, authority := newSigner(t).PublicKey(), newSigner(t).PublicKey(), newSigner(t)
	certify := func(kind uint32, principal string) *ssh.Certificate {
		certificate := &ssh.Certificate{Key: key, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
		must(t, certificate.SignCert(rand.Reader, authority))
		return certificate
	}
	certificate, forged := certify(ssh.HostCert, "gpu1"), certify(ssh.HostCert, "gpu1")
	forged.Key = other
	fill := strings.NewReplacer("KEY", keyText(key), "OTHER", keyText(other), "CA", keyText(authority.PublicKey()),
		"HASHED", knownhosts.HashHostname("[gpu1]:2222"))

	for _, c := range []struct {
		name, file string
		port       int
		shown      ssh.PublicKey
		want       string
	}{
		{"an empty file", "", 22, key, "unknown"},
		{"a list of names", "gpu0,GPU1 KEY a comment of many words", 22, key, "known"},
		{"a BOM, CRLF and junk", "\ufeffgpu1 KEY\r\njunk\r\n@revoked\r\n", 22, key, "known"},
		{"only junk", "gpu1 ssh-ed25519 !!!", 22, key, "unknown"},
		{"a comment", "#gpu0,gpu1 KEY", 22, key, "unknown"},
		{"wildcards", "g?u*1* KEY", 22, key, "known"},
		{"a longer name", "gpu10 KEY", 22, key, "unknown"},
		{"a negation", "gpu*,!gpu1 KEY", 22, key, "unknown"},
		{"a hashed name", "HASHED KEY", 2222, key, "known"},
		{"another host's hashed name", "HASHED KEY", 2223, key, "unknown"},
		{"another key", "gpu1 OTHER", 22, key, "changed"},
		{"an old key beside the right one", "gpu1 OTHER\ngpu1 KEY", 22, key, "known"},
		{"the key without the port", "gpu1 KEY", 2222, key, "known"},
		{"another key without the port", "gpu1 OTHER", 2222, key, "unknown"},
		{"another key on the port", "gpu1 KEY\n[gpu1]:2222 OTHER", 2222, key, "changed"},
		{"a revoked key", "gpu1 KEY\n@revoked * KEY", 22, key, "revoked"},
		{"a key revoked without the port", "[gpu1]:2222 KEY\n@revoked gpu1 KEY", 2222, key, "revoked"},
		{"an authority", "@cert-authority * CA", 2222, certificate, "known"},
		{"an authority for others", "@cert-authority cpu* CA", 22, certificate, "unknown"},
		{"an authority, and no certificate", "@cert-authority * CA", 22, key, "unknown"},
		{"an authority's key as the host's", "@cert-authority * KEY", 22, key, "unknown"},
		{"a host's key as an authority", "* CA", 22, certificate, "changed"},
		{"a certified key that is known", "gpu1 KEY", 22, certificate, "known"},
		{"a certified key that is revoked", "@cert-authority * CA\n@revoked * KEY", 22, certificate, "revoked"},
		{"a revoked authority", "@cert-authority * CA\n@revoked * CA", 22, certificate, "revoked"},
		{"a certificate for a pattern", "@cert-authority * CA", 22, certify(ssh.HostCert, "gpu*"), "known"},
		{"a certificate for another host", "@cert-authority * CA", 22, certify(ssh.HostCert, "gpu2"), "unknown"},
		{"a user's certificate", "@cert-authority * CA", 22, certify(ssh.UserCert, "gpu1"), "unknown"},
		{"a certificate with a bad signature", "@cert-authority * CA", 22, forged, "unknown"},
	} {
		host := keys.Host{Name: "Gpu1", Port: c.port, Files: []string{filepath.Join(t.TempDir(), "missing"), fileWith(t, fill.Replace(c.file))}}
		if got := verdictOf(new(keys.KnownHosts).Check(host, c.shown)); got != c.want {
			t.Errorf("%s: got %s; want %s", c.name, got, c.want)
		}
	}
}

func TestAddKeepsOtherLinesAndWritesOnce(t *testing.T) {
	key, other := newSigner(t).PublicKey(), newSigner(t).PublicKey()
	unfinished := "gpu0 " + keyText(other)
	file := fileWith(t, unfinished)
	host := keys.Host{Name: "gpu1", Port: 2222, Files: []string{file}}
	var known keys.KnownHosts
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if err := known.Add(host, key, file, false); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := verdictOf(known.Add(host, other, file, false)); got != "changed" {
		t.Errorf("a second key: got %s; want changed", got)
	}
	if err := known.Add(keys.Host{Name: "gpu*", Files: host.Files}, key, file, false); err == nil {
		t.Error("a pattern was added as a name")
	}
	got, err := os.ReadFile(file)
	if want := unfinished + "\n[gpu1]:2222 " + keyText(key) + "\n"; err != nil || string(got) != want {
		t.Errorf("the file holds %q, %v; want %q", got, err, want)
	}
}

func TestPreferKeepsEveryAlgorithm(t *testing.T) {
	algorithms := []string{ssh.CertAlgoED25519v01, ssh.KeyAlgoECDSA256, ssh.KeyAlgoED25519}
	files := []string{fileWith(t, "gpu1 "+keyText(newSigner(t).PublicKey()))}
	var known keys.KnownHosts
	got, found := known.Prefer(keys.Host{Name: "gpu1", Files: files}, algorithms)
	if want := []string{ssh.KeyAlgoED25519, ssh.CertAlgoED25519v01, ssh.KeyAlgoECDSA256}; !found || !slices.Equal(got, want) {
		t.Errorf("a known host: got %q, %v; want %q", got, found, want)
	}
	if got, found := known.Prefer(keys.Host{Name: "gpu2", Files: files}, algorithms); found || !slices.Equal(got, algorithms) {
		t.Errorf("an unknown host: got %q, %v; want the order kept", got, found)
	}
}
