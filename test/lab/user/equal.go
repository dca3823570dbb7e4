//go:build linux

package user

import (
	"fmt"
	"testing"
)

// Equal compares as printed, which spares tests from spelling out types.
func Equal(t testing.TB, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %.2000q, want %.2000q", what, text, want)
	}
}
