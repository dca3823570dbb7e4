//go:build linux

// Package rollout_test runs the built fleet's init, rollout and ship against lab hosts.
package rollout_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// equal compares as printed, which spares tests from spelling out types.
func equal[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}
