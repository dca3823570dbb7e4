package keys_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/keys"
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func editStore(t *testing.T) *keys.Store {
	t.Helper()
	store, err := keys.Edit()
	succeed(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestAnInterruptedPromotionLosesNoKey(t *testing.T) {
	copyCurrent := func(s *keys.Store) error { return os.Link(s.Current.Path, s.Current.Path+"_old") }
	removePublic := func(s *keys.Store) error { return os.Remove(s.Current.Path + ".pub") }
	rename := func(s *keys.Store) error { return os.Rename(s.Next.Path, s.Current.Path) }
	steps := []func(*keys.Store) error{copyCurrent, removePublic, rename}
	for done := range len(steps) + 1 {
		t.Setenv("XDG_CONFIG_HOME", t.TempDir())
		store := editStore(t)
		succeed(t, store.Create(keys.Ed25519), store.Create(keys.Ed25519))
		old, next := keys.Text(store.Current.Public), keys.Text(store.Next.Public)
		for _, step := range steps[:done] {
			succeed(t, step(store))
		}
		succeed(t, store.Close())

		store = editStore(t)

		if store.Next != nil {
			succeed(t, store.Promote())
		}
		public, err := os.ReadFile(store.Current.Path + ".pub")
		succeed(t, err)
		if keys.Text(store.Current.Public) != next || keys.Text(store.Old.Public) != old || !strings.HasPrefix(string(public), next) {
			t.Errorf("after %d steps, the keys are mixed up", done)
		}
		if store.Create(keys.Ed25519) == nil {
			t.Error("a rotation begins while another is under way")
		}
	}
}

func TestARecordThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2}`: "newer fleet", `{"version": 1, "hos`: "cannot be read", "": "cannot be read", "{}": "cannot be read",
	} {
		config := t.TempDir()
		t.Setenv("XDG_CONFIG_HOME", config)
		succeed(t, editStore(t).Close(), os.WriteFile(config+"/fleet/keys/hosts.json", []byte(text), 0o600))
		if _, err := keys.Edit(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
