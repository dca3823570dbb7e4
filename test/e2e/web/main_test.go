//go:build linux

// Package web_test looks at 'fleet web' with real Chromium and real Prometheus.
package web_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newAlice returns a login that starts jobs whatever the load, which in the lab is this machine's.
func newAlice(t *testing.T) *user.User {
	u := user.New(t, "alice")
	u.Write("fleet.toml", "[limits]\ncpu = 100\nmemory = 100\n")
	return u
}

var printedURL = regexp.MustCompile(`http://\S+`)

// serve starts 'fleet web', on a free port unless flags name one, and returns the URL that it prints.
func serve(u *user.User, set string, flags ...string) (*user.Process, string) {
	if !strings.Contains(strings.Join(flags, " "), "--listen") {
		flags = append(flags, "--listen", "0")
	}
	server := u.Start(append([]string{"on", set, "web"}, flags...)...).Await("http://").Await("until Ctrl-C")
	return server, printedURL.FindString(server.Output())
}

// get returns the status 0 if nothing answers. host, unless it is "", replaces the Host header.
func get(url, host string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	request.Host = host
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a part of it fails the test
	return response.StatusCode, string(text)
}

func read(t *testing.T, url string) string {
	t.Helper()
	status, body := get(url, "")
	if status != http.StatusOK {
		t.Fatalf("%s: %d: %s", url, status, body)
	}
	return body
}

// A colleague's job is planted with the files that its supervisor would publish, so it can have any name and age.
type planted struct {
	person, name           string
	cards                  []int
	memoryMiB, utilization int
	age, idle              time.Duration
}

func (p planted) on(t *testing.T, host *lab.Host) {
	t.Helper()
	session := host.Run(t, "bob", `setsid sleep infinity >/dev/null 2>&1 &
		echo "$(cat /proc/sys/kernel/random/boot_id) $! $(cut -d ' ' -f 22 /proc/$!/stat)"`)
	claim := hostdir.Claim{Job: job.NewID(), Name: p.name, User: p.person, Since: time.Now().Add(-p.age), Session: session}
	sample := hostdir.Sample{IdleSince: map[string]time.Time{}, LedgerEntry: hostdir.LedgerEntry{
		Version: hostdir.LedgerVersion, Job: claim.Job, User: p.person, Project: p.name, GPUs: len(p.cards), Fraction: 1,
		Started: claim.Since, Ended: time.Now(), Utilization: &p.utilization, State: job.Running,
	}}
	for _, index := range p.cards {
		claim.GPUUUIDs = append(claim.GPUUUIDs, host.UUID(index))
		host.SetCard(t, index, func(card *lab.Card) {
			card.Utilization = p.utilization
			card.MemoryUsedMiB = p.memoryMiB
		})
		if p.idle > 0 {
			sample.IdleSince[host.UUID(index)] = time.Now().Add(-p.idle)
		}
	}
	publish(t, host, "samples/bob."+claim.Job, jsonLine(t, sample))
	publish(t, host, "claims/"+claim.Job, claim.String())
}

func jsonLine[T any](t *testing.T, value T) string {
	t.Helper()
	line, err := json.Marshal(value)
	must(t, err)
	return string(line) + "\n"
}

// publish puts a file of bob's in the folder that all logins share.
func publish(t *testing.T, host *lab.Host, name, text string) {
	t.Helper()
	draft := "/var/tmp/draft-" + job.NewID()
	must(t, os.WriteFile(host.Path(draft), []byte(text), 0o644))
	folder, _, _ := strings.Cut(name, "/")
	host.Run(t, "root", fmt.Sprintf("cd /var/tmp && install -d -m 1777 fleet fleet/%s && chown bob %s && mv %[2]s fleet/%s", folder, draft, name))
}
