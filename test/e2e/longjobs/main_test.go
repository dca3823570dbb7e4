//go:build linux

// Package longjobs_test leaves jobs and batches to the hosts, which retry them and tell of their end.
package longjobs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// newUser gives login a project for hosts, whose fleet.toml ends in more. The lab's hosts have this machine's load, so it sets no limits.
func newUser(t *testing.T, login, hosts, more string) *user.User {
	t.Helper()
	u := user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("default = %q\n[limits]\ncpu = 100\nmemory = 100\n%s", hosts, more))
	return u
}

func awaitMessages(t *testing.T, endpoint *lab.Endpoint, count int) []lab.Message {
	t.Helper()
	user.Eventually(t, fmt.Sprint(count, " messages have come"), func() bool { return len(endpoint.Messages()) >= count })
	return endpoint.Messages()
}

// allMessages returns the texts of those that have come when nothing of fleet's runs on the hosts any more.
func allMessages(t *testing.T, endpoint *lab.Endpoint, hosts ...*lab.Host) string {
	t.Helper()
	awaitMessages(t, endpoint, 1)
	for _, host := range hosts {
		user.Eventually(t, "the helpers end", func() bool { return host.Run(t, "root", "ps -eo args= | grep -e '--helpe[r]' || :") == "" })
	}
	var texts []string
	for _, message := range endpoint.Messages() {
		texts = append(texts, message.Text)
	}
	return strings.Join(texts, "\n")
}

// gate returns sh that lasts until the file of that name is in the home.
func gate(name string) string { return "until [ -e ~/" + name + " ]; do sleep 0.1; done" }
