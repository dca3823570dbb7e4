package cards_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

type card struct {
	Index                      int
	UUID, Model, State, Reason string
	Vendor, Slice              string
	Parent                     string `json:"parent_uuid"`
	Holders                    []struct{ Kind, Name, User string }
}

type document struct {
	Hosts []struct {
		Host string
		GPUs []card
		Jobs []struct {
			Name, Link string
			GPUs       []int
			GPUUUIDs   []string `json:"gpu_uuids"`
		}
	}
}

const service = "services:\n  train: {image: lab/base, init: true, command: sleep 1d, network_mode: none}\n"

func newProject(t *testing.T, login string, hosts ...*lab.Host) *user.User {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	u := user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("default = %q\n[limits]\ncpu = 100\nmemory = 100\n", strings.Join(names, ",")))
	u.Write("docker/compose.yaml", service)
	return u
}

func cardsOf(u *user.User) []card {
	return user.Decode[document](u.OK("availability", "--json")).Hosts[0].GPUs
}

// states returns those of the cards of the user's one host.
func states(u *user.User) string {
	var words []string
	for _, card := range cardsOf(u) {
		words = append(words, card.State)
	}
	return strings.Join(words, " ")
}
