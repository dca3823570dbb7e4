package keys

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/userdir"
)

const (
	currentFile = "id_fleet"
	nextFile    = "id_fleet_next"
	oldFile     = "id_fleet_old"
)

// A Store is fleet's own keypair and the record of where it is registered.
// Which files exist says how far a rotation has come, so each step of one is a
// single rename, and Current works on every registered host throughout.
//
// The methods on registrations are safe for concurrent use, and the others are not.
type Store struct {
	Current *Pair // nil before the first setup
	Next    *Pair // while a rotation brings it to the hosts
	Old     *Pair // while a rotation takes it off the hosts

	dir  string
	lock *flock.Flock // nil unless it may be changed
	record
}

// Load reads the user's store, which need not exist. Changes to its
// registrations stay in memory.
func Load() (*Store, error) {
	dir, err := userdir.Path("keys")
	if err != nil {
		return &Store{}, nil // without a home there are no files of the user's
	}
	s := &Store{dir: dir}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return s, nil
	}
	return s, s.read()
}

// Edit reads the user's store to change it, and keeps other editors out until Close.
func Edit() (*Store, error) {
	dir, err := userdir.Path("keys")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, cannotSave(err)
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, cannotSave(err)
	}
	if !locked {
		return nil, hint.With(errors.New("another 'fleet keys' is at work on your keys"), "wait for it to end, and run this again")
	}
	if err := s.readAndRepair(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) readAndRepair() error {
	if err := s.read(); err != nil {
		return err
	}
	if err := s.Current.ensureFiles(); err != nil {
		return err
	}
	return s.Next.ensureFiles()
}

// Close lets other editors in.
func (s *Store) Close() error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Unlock()
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Store) read() (err error) {
	// Next before Current, so that a rotation that ends meanwhile hides neither key.
	s.Next, err = readPair(s.path(nextFile))
	if err != nil {
		return err
	}
	s.Current, err = readPair(s.path(currentFile))
	if err != nil {
		return err
	}
	if s.Next == nil { // Beside Next, it is a copy of Current that an interrupted Promote left.
		s.Old, err = readPair(s.path(oldFile))
		if err != nil {
			return err
		}
	}
	return s.readRecord()
}

// Pairs returns the keypairs that exist, the newest first.
func (s *Store) Pairs() []*Pair {
	return slices.DeleteFunc([]*Pair{s.Next, s.Current, s.Old}, func(p *Pair) bool { return p == nil })
}

func (s *Store) checkStep(step string, isDue bool) error {
	if s.lock == nil || !isDue {
		return fmt.Errorf("keys: %s is out of turn, or the store is not from Edit", step)
	}
	return nil
}

// Create makes Current if there is none, and otherwise Next, which begins a rotation.
func (s *Store) Create(kind Type) (err error) {
	pair, name := &s.Current, currentFile
	if s.Current != nil {
		pair, name = &s.Next, nextFile
	}
	if err := s.checkStep("Create", s.Current == nil || s.Next == nil && s.Old == nil); err != nil {
		return err
	}
	*pair, err = makePair(s.path(name), kind)
	if err != nil {
		return err
	}
	return (*pair).ensureFiles()
}

// Promote makes Current the Old key, and Next the Current one.
func (s *Store) Promote() error {
	if err := s.checkStep("Promote", s.Current != nil && s.Next != nil); err != nil {
		return err
	}
	private, err := os.ReadFile(s.Current.Path)
	if err != nil {
		return cannotSave(err)
	}
	if err := writeFile(s.path(oldFile), private); err != nil {
		return err
	}
	if err := s.renameNext(currentFile); err != nil {
		return err
	}
	s.Old = &Pair{s.path(oldFile), s.Current.Public}
	s.Current = &Pair{s.Current.Path, s.Next.Public}
	s.Next = nil
	return s.Current.ensureFiles()
}

// Abandon makes Next the Old key, so that finishing the rotation undoes it.
func (s *Store) Abandon() error {
	if err := s.checkStep("Abandon", s.Next != nil); err != nil {
		return err
	}
	if err := s.renameNext(oldFile); err != nil {
		return err
	}
	s.Old = &Pair{s.path(oldFile), s.Next.Public}
	s.Next = nil
	return nil
}

func (s *Store) renameNext(name string) error {
	// ssh refuses a key beside another key's public half.
	if err := removeFiles(s.path(name)+".pub", s.Next.Path+".pub"); err != nil {
		return err
	}
	return cannotSave(os.Rename(s.Next.Path, s.path(name)))
}

// Retire deletes the Old key, which ends a rotation.
func (s *Store) Retire() error {
	if err := s.checkStep("Retire", s.Old != nil); err != nil {
		return err
	}
	if err := removeFiles(s.Old.Path); err != nil {
		return err
	}
	s.Old = nil
	return nil
}
