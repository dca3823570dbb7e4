package cli

import (
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestAProxyDoesNotStartItselfAgain(t *testing.T) {
	t.Setenv(proxyJobVariable, "")
	if err := (proxyOptions{}).apply("bastion"); err != nil {
		t.Fatal(err)
	}
	if err := (proxyOptions{}).apply("bastion"); !hint.IsUsage(err) {
		t.Errorf("got %v", err)
	}
}
