package cli

import (
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestAProxyDoesNotStartItselfAgain(t *testing.T) {
	t.Setenv(proxyingVariable, "")
	if err := (proxyOptions{}).takeEffect("bastion"); err != nil {
		t.Fatal(err)
	}
	if err := (proxyOptions{}).takeEffect("bastion"); !hint.IsUsage(err) {
		t.Errorf("got %v", err)
	}
}
