package keys

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
)

const (
	recordFile    = "hosts.json"
	recordVersion = 1
)

// A Registration is a login that may hold fleet's keys, and the way to it.
type Registration struct {
	// Address tells it from all others: the login, host, port and jump hosts
	// that the ssh configuration led to.
	Address string `json:"address"`

	Name      string `json:"name"`
	Host      string `json:"host"`
	User      string `json:"user"`
	Port      int    `json:"port,omitempty"`
	SSHConfig string `json:"ssh_config,omitempty"`
	Jump      string `json:"jump,omitempty"`

	// Keys are by their Text.
	Keys map[string]Placement `json:"keys"`
}

// A Placement is what is known of one key at one login.
type Placement struct {
	// Proven is set once the key alone has logged in.
	Proven bool `json:"proven"`
	// Mark is the same for all logins that read the key from one file.
	Mark string `json:"mark,omitempty"`
}

type recordJSON struct {
	Version int            `json:"version"`
	Hosts   []Registration `json:"hosts"`
}

type record struct {
	mu      sync.Mutex
	hosts   map[string]Registration
	changes int

	saving sync.Mutex
	saved  int // of the changes
}

func (s *Store) readRecord() error {
	path := s.path(recordFile)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored recordJSON
	if err == nil {
		err = json.Unmarshal([]byte(text), &stored)
	}
	if stored.Version > recordVersion {
		return hint.With(fmt.Errorf("%s is from a newer fleet", path), "upgrade fleet")
	}
	if err == nil && stored.Version != recordVersion {
		err = os.ErrInvalid
	}
	if err != nil {
		return hint.With(fmt.Errorf("the record of fleet's key, %s, cannot be read: %w", path, err),
			"restore it; or move it away, and run 'fleet keys setup' on every host that has the key")
	}
	s.hosts = map[string]Registration{}
	for _, r := range stored.Hosts {
		s.hosts[r.Address] = r
	}
	return nil
}

// Registrations returns every login that may hold a key, by address.
func (s *Store) Registrations() []Registration {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := []Registration{}
	for _, address := range slices.Sorted(maps.Keys(s.hosts)) {
		r := s.hosts[address]
		r.Keys = maps.Clone(r.Keys)
		all = append(all, r)
	}
	return all
}

// Placements returns a copy of the keys on record at an address. It is never nil.
func (s *Store) Placements(address string) map[string]Placement {
	s.mu.Lock()
	defer s.mu.Unlock()
	placements := map[string]Placement{}
	maps.Copy(placements, s.hosts[address].Keys)
	return placements
}

// Register replaces what is on record at r's address, and forgets it if r has
// no keys. It returns once that is on disk.
func (s *Store) Register(r Registration) error {
	s.mu.Lock()
	if s.hosts == nil {
		s.hosts = map[string]Registration{}
	}
	maps.DeleteFunc(s.hosts, func(address string, earlier Registration) bool { return address == r.Address || r.movedFrom(earlier) })
	r.Keys = maps.Clone(r.Keys)
	if len(r.Keys) > 0 {
		s.hosts[r.Address] = r
	}
	s.changes++
	change := s.changes
	s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	return s.save(change)
}

// movedFrom reports whether r is an earlier host at a new address: it has the
// same name, and the same mark on a key.
func (r Registration) movedFrom(earlier Registration) bool {
	if r.Host != earlier.Host || r.User != earlier.User || r.Port != earlier.Port {
		return false
	}
	return r.SharesFileWith(earlier)
}

// SharesFileWith reports whether two logins were seen to have one authorized_keys.
func (r Registration) SharesFileWith(other Registration) bool {
	for key, placement := range r.Keys {
		if placement.Mark != "" && placement.Mark == other.Keys[key].Mark {
			return true
		}
	}
	return false
}

// save lets the changes of many hosts share one write.
func (s *Store) save(change int) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if s.saved >= change {
		return nil
	}
	s.mu.Lock()
	change = s.changes
	s.mu.Unlock()
	text, err := json.MarshalIndent(recordJSON{recordVersion, s.Registrations()}, "", "  ")
	if err == nil {
		err = writeFile(s.path(recordFile), append(text, '\n'))
	}
	if err == nil {
		s.saved = change
	}
	return err
}
