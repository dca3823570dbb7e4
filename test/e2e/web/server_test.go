//go:build linux

package web_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestVisitorsCostAHostNothing(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	host.Before(t, "nvidia-smi", `case "$*" in *--query-gpu*) echo >>/tmp/probes ;; esac`)
	probes := func() int { return len(host.Run(t, "root", "tr '\\n' x </tmp/probes || :")) }
	alice := newAlice(t)
	_, address := serve(alice, host.Name, "--interval", "1h")
	user.Eventually(t, "the host has told all", func() bool { return strings.Contains(read(t, address+"api/usage"), `"unread":[]`) })
	before := probes()

	var visitors sync.WaitGroup
	for range 30 {
		visitors.Go(func() {
			for _, path := range []string{"", "api/lab", "api/usage", "metrics"} {
				status, _ := get(address+path, "")
				equal(t, path, status, "200")
			}
		})
	}
	visitors.Wait()
	equal(t, "probes before and after", []int{before, probes()}, "[2 2]") // the first look, and the watch's own
	equal(t, "logins", strings.Count(host.SSHLog(t), "Accepted publickey"), "1")

	status, body := get(address+"api/lab", "other.example")
	if status != 403 || strings.Contains(body, host.Name) {
		t.Errorf("under another name: %d: %s", status, body)
	}
	parsed, err := url.Parse(address)
	must(t, err)
	equal(t, "the address", parsed.Hostname()+parsed.RawQuery, "127.0.0.1")
	alice.Fleet("on", host.Name, "web", "--listen", parsed.Port()).Exits(2).Says("cannot listen on "+parsed.Host, "--listen 0")
	alice.Fleet("on", host.Name, "web", "--listen", "wall").Exits(2).Says("HOST:PORT")
}

// fromManual returns the block of YAML in docs/web.md that begins with key.
func fromManual(t *testing.T, key string) string {
	t.Helper()
	manual, err := os.ReadFile("../../../docs/web.md")
	must(t, err)
	found := regexp.MustCompile("(?s)```yaml\n(" + key + ":.*?)```").FindSubmatch(manual)
	if found == nil {
		t.Fatalf("the manual has no %s", key)
	}
	return string(found[1])
}

func promtool(t *testing.T, dir, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(lab.Program(t, "promtool"), args...)
	cmd.Dir = dir
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s\n%s", args, err, output, input)
	}
}

func TestTheAlertOfTheManual(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	must(t, os.WriteFile(dir+"/rules.yml", []byte(fromManual(t, "groups")), 0o644))
	promtool(t, dir, "", "test", "rules", "alert_test.yml")
}

func TestPrometheusScrapesItAndAlerts(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 3})[0]
	planted{person: `bob "b\"`, name: "notebook", cards: []int{1}, memoryMiB: 2048, age: 3 * time.Hour, idle: 2 * time.Hour}.on(t, host)
	planted{person: "carol", name: "train", cards: []int{2}, memoryMiB: 2048, utilization: 90, age: 3 * time.Hour}.on(t, host)
	alice := newAlice(t)
	server, _ := serve(alice, host.Name, "--listen", ":7477", "--json")
	var serving struct {
		URL       string
		TokenFile string `json:"token_file"`
	}
	must(t, json.NewDecoder(strings.NewReader(regexp.MustCompile(`\{.*`).FindString(server.Await("token_file").Output()))).Decode(&serving))
	equal(t, "the token's file", serving.TokenFile, filepath.Join(alice.Home, ".config/fleet/web-token"))

	dir := t.TempDir()
	config := "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [rules.yml]\n" +
		strings.Replace(fromManual(t, "scrape_configs"), "/etc/prometheus/fleet-token", serving.TokenFile, 1)
	must(t, os.WriteFile(dir+"/prometheus.yml", []byte(config), 0o644))
	must(t, os.WriteFile(dir+"/rules.yml", []byte(fromManual(t, "groups")), 0o644))
	const own = "127.0.0.1:9090" // in the lab's own network
	prometheus := exec.CommandContext(t.Context(), lab.Program(t, "prometheus"),
		"--config.file="+dir+"/prometheus.yml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+own)
	must(t, prometheus.Start())
	t.Cleanup(func() { _ = prometheus.Wait() }) // the test's end has killed it

	query := func(expression string) (values []string) {
		var answer struct {
			Data struct {
				Result []struct {
					Metric struct{ GPU, User string }
					Value  [2]json.Number
				}
			}
		}
		_, body := get("http://"+own+"/api/v1/query?query="+url.QueryEscape(expression), "")
		_ = json.Unmarshal([]byte(body), &answer) // it may still be starting
		for _, series := range answer.Data.Result {
			values = append(values, fmt.Sprint(series.Metric.GPU, ",", series.Metric.User, ",", series.Value[1]))
		}
		return values
	}
	// A scrape that takes over its second leaves no series until the next one.
	await := func(expression string) (values []string) {
		user.Eventually(t, "there is "+expression, func() bool {
			values = query(expression)
			return len(values) > 0
		})
		return values
	}
	const alerts = `ALERTS{alertname="GPUHeldButIdle", alertstate="firing"}`
	equal(t, "alerts", await(alerts), `[1,bob "b\",1]`)
	equal(t, "free cards", await(`fleet_gpu_state{state="free"} == 1`), "[0,,1]")
	equal(t, "use", await(`fleet_gpu_utilization_ratio > 0`), "[2,,0.9]")

	status, _ := get("http://laptop:7477/metrics", "")
	equal(t, "without the token", status, "401")
	promtool(t, dir, read(t, strings.Replace(serving.URL, "/?", "/metrics?", 1)), "check", "metrics")
}
