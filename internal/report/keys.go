package report

import (
	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/keymgmt"
	"github.com/fleet/fleet/keys"
)

// HostKeys is how fleet's keys stand on a host.
type HostKeys struct {
	Key     *Key `json:"key"`
	NextKey *Key `json:"next_key"`
	OldKey  *Key `json:"old_key"`
	Added   bool `json:"added"`
	Removed bool `json:"removed"`
}

// NewHostKeys returns how the keypairs of all stand on one host.
func NewHostKeys(all keymgmt.Report, k keymgmt.HostKeys) HostKeys {
	return HostKeys{newKey(all.Current, k.Current), newKey(all.Next, k.Next), newKey(all.Old, k.Old), k.Added, k.Removed}
}

// Key is one keypair on one host.
type Key struct {
	State       *keymgmt.State `json:"state"`
	Path        string         `json:"path"`
	Type        keys.Type      `json:"type"`
	Fingerprint string         `json:"fingerprint"`
}

func newKey(pair *keys.Pair, state keymgmt.State) *Key {
	if pair == nil {
		return nil
	}
	return &Key{orNull(state), pair.Path, pair.Type(), ssh.FingerprintSHA256(pair.Public)}
}

// Meshed is a host's place in a mesh.
type Meshed struct {
	Address *string  `json:"address"`
	Names   []string `json:"names"`
	Changed bool     `json:"changed"`
	Reached int      `json:"reached"`
}

// NewMeshed returns the JSON form of its input.
func NewMeshed(m keymgmt.Meshed) Meshed {
	return Meshed{orNull(m.Address), orEmpty(m.Names), m.Changed, m.Reached}
}
