//go:build linux

package notify

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/job"
)

const secretPath = "/hook/s3cr3t?a=[1]&b={2}"

var quick = schedule{timeout: time.Minute, pauses: []time.Duration{0, 0}}

func sendAndLog(t *testing.T, s schedule, to job.Notify, message Message) string {
	t.Helper()
	var lines []string
	s.send(to, message, func(line string) { lines = append(lines, line) })
	logged := strings.Join(lines, "\n")
	if strings.Contains(logged, "s3cr3t") {
		t.Errorf("the secret is in the log: %s", logged)
	}
	return logged
}

// withEachClient runs a test on a host that has only curl, and on one that has only wget.
func withEachClient(t *testing.T, test func(t *testing.T)) {
	for _, name := range []string{"curl", "wget"} {
		t.Run(name, func(t *testing.T) {
			program, err := exec.LookPath(name)
			if err != nil && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			dir := t.TempDir()
			if err := os.Symlink(program, filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", dir)
			t.Setenv("HOME", dir)
			t.Setenv("no_proxy", "127.0.0.1")
			test(t)
		})
	}
}

func TestWhichAnswersGetAnotherTry(t *testing.T) {
	withEachClient(t, func(t *testing.T) {
		for _, c := range []struct {
			statuses []int
			logged   string
		}{
			{[]int{204}, ""},
			{[]int{503, 429, 200}, "has reached the notify URL, at try 3"},
			{[]int{500, 500, 500}, "HTTP status 500; fleet has given up"},
			{[]int{404}, "HTTP status 404; fleet has given up"},
			{[]int{302}, "HTTP status 302; fleet has given up"},
		} {
			var requests atomic.Int32
			sent := Message{Text: `"it's" $HOME @file`, Name: "größe"}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var got Message
				if json.NewDecoder(r.Body).Decode(&got) != nil || got != sent || r.URL.Query().Get("b") != "{2}" {
					t.Errorf("got %+v at %s", got, r.URL)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.statuses[min(int(requests.Add(1)), len(c.statuses))-1])
			}))
			logged := sendAndLog(t, quick, job.Notify{URL: job.Secret(server.URL + secretPath)}, sent)
			server.Close()
			if int(requests.Load()) != len(c.statuses) || !strings.HasSuffix(logged, c.logged) || c.logged == "" && logged != "" {
				t.Errorf("%v: %d requests, and the log %q", c.statuses, requests.Load(), logged)
			}
		}
	})
}

func TestASilentEndpointIsGivenUp(t *testing.T) {
	withEachClient(t, func(t *testing.T) {
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}))
		defer server.Close()
		logged := sendAndLog(t, schedule{timeout: 100 * time.Millisecond}, job.Notify{URL: job.Secret(server.URL + secretPath)}, Message{})
		if !strings.HasSuffix(logged, "no answer came in time; fleet has given up") {
			t.Error(logged)
		}
	})
}

func TestACertificateMustBeTrusted(t *testing.T) {
	withEachClient(t, func(t *testing.T) {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		once, to := schedule{timeout: time.Minute}, job.Notify{URL: job.Secret(server.URL + secretPath)}
		if logged := sendAndLog(t, once, to, Message{}); !strings.Contains(logged, untrusted) {
			t.Errorf("with an unknown certificate: %q", logged)
		}
		home := os.Getenv("HOME")
		authority := filepath.Join(home, "ca.pem")
		for name, text := range map[string]string{
			"ca.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
			".wgetrc": "ca_certificate = " + authority + "\n",
		} {
			if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("CURL_CA_BUNDLE", authority)
		if logged := sendAndLog(t, once, to, Message{}); logged != "" {
			t.Errorf("with a trusted one: %q", logged)
		}
	})
}

func TestAHostWithNoClientIsToldAtTheStart(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if len(Warnings(job.Notify{URL: "https://example.org"})) != 1 || Warnings(job.Notify{Command: "cat"}) != nil {
		t.Error("only a URL needs curl or wget")
	}
}

func TestTheCommandGetsTheMessage(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	const failsOnce = "[ -e tried ] || { : >tried; echo s3cr3t >&2; exit 3; }; cat >got; cat /proc/$$/cmdline >>got; env >>got"
	logged := sendAndLog(t, quick, job.Notify{Command: failsOnce}, Message{Name: "fit"})
	got, _ := os.ReadFile(filepath.Join(home, "got"))
	if !strings.Contains(string(got), `"name":"fit"`) || strings.Contains(string(got), "s3cr3t") {
		t.Errorf("its stdin, command line and variables: %s", got)
	}
	if !strings.Contains(logged, "exit code 3") || !strings.HasSuffix(logged, "at try 2") {
		t.Error(logged)
	}
}

func TestTexts(t *testing.T) {
	batch := job.BatchNews{Name: "sweep", To: job.Notify{Host: "gpu1"}, Ended: job.Tally{Done: 1}, Open: map[string]int{"a": 0, "b": 0}}
	timedOut := job.Exit{Code: job.TimedOutCode, TimedOut: true}.Ended(job.Job{Name: "<!here>`", Attempt: 3})
	for _, c := range []struct {
		got   Message
		state job.State
		text  string
	}{
		{JobEnded(timedOut, "gpu1"), job.Failed,
			"`&lt;!here&gt;'` on `gpu1` has failed, with exit code 124, in attempt 3: it ran past its time-out"},
		{BatchEnded(batch, job.Tally{Done: 2}), job.Done, "The batch `sweep` has ended: 3 done, 0 failed, 0 stopped"},
		{BatchEnded(batch, job.Tally{Failed: 1, Stopped: 1}), job.Failed, "The batch `sweep` has ended: 1 done, 1 failed, 1 stopped"},
		{BatchEnded(batch, job.Tally{Done: 1}), job.Unknown,
			"The batch `sweep` has nothing left to run on `gpu1`: 2 done, 0 failed, 0 stopped, and 1 whose end that host cannot see"},
	} {
		if c.got.Text != c.text || c.got.State != c.state {
			t.Errorf("got %s: %s\nwant %s: %s", c.got.State, c.got.Text, c.state, c.text)
		}
	}
}
