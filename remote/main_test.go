//go:build linux

package remote_test

import (
	"flag"
	"os"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestMain(m *testing.M) {
	// No fuzz target needs hosts, and a worker would lose its pipes on the way into the lab.
	if flag.Parse(); flag.Lookup("test.fuzz").Value.String() != "" {
		os.Exit(m.Run())
	}
	lab.Main(m)
}
