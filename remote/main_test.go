//go:build linux

package remote_test

import (
	"testing"

	"github.com/fleet/fleet/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
