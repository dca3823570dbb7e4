//go:build linux

// These tests drive packages remote and transfer against real sshds.
package ssh_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
