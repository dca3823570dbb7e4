//go:build linux

// Package holders_test checks that every login sees who holds a card, whatever the host hides from it.
package holders_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

func newProject(t *testing.T, login string, host *lab.Host) *user.User {
	t.Helper()
	u := user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("default = \"machines\"\n[groups]\nmachines = [%q]\n[limits]\ncpu = 100\nmemory = 100\n", host.Name))
	return u
}

type availability struct {
	Hosts []struct {
		GPUs []struct {
			State   string
			Holders []struct{ User string }
		}
	}
}

// cards returns a word for each card: the people who hold it, or else its state.
func cards(u *user.User) string {
	var words []string
	for _, gpu := range user.Decode[availability](u.OK("--json", "availability")).Hosts[0].GPUs {
		var users []string
		for _, holder := range gpu.Holders {
			users = append(users, holder.User)
		}
		if users == nil {
			users = []string{gpu.State}
		}
		words = append(words, strings.Join(users, "+"))
	}
	return strings.Join(words, " ")
}
