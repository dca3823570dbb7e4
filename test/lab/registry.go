package lab

import (
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// RegistryOptions describes a registry. The zero value is one that anybody may use.
type RegistryOptions struct {
	User, Password string // if set, the one login that it takes
}

// Registry is Debian's docker-registry, running on a host. It speaks plain HTTP, which the lab's Docker allows.
type Registry struct {
	Address string // IP:PORT, for image names and docker login on every host that is not behind a bastion

	host *Host
	dir  string // on the host
}

//go:embed registry.sh
var registryScript string

var registriesStarted atomic.Int32

// StartRegistry starts an empty registry and waits until it answers. It lasts as long as the host, and Reset leaves it.
func (h *Host) StartRegistry(t T, options RegistryOptions) *Registry {
	t.Helper()
	must(t, needPrograms("docker-registry"))
	port := 5000 + registriesStarted.Add(1)
	r := &Registry{Address: fmt.Sprint(h.Addr, ":", port), host: h, dir: fmt.Sprint("/run/registry-", port)}
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s/data}}\nhttp: {addr: '%s'}\n", r.dir, r.Address)
	files := tree{root: h.root}
	if options.User != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(options.Password), bcrypt.MinCost)
		must(t, err)
		files.write(r.dir+"/logins", options.User+":"+string(hash)+"\n", 0o600, 0)
		config += fmt.Sprintf("auth: {htpasswd: {realm: lab, path: %s/logins}}\n", r.dir)
	}
	files.write(r.dir+"/config.yml", config, 0o600, 0)
	must(t, files.err)
	r.Start(t)
	return r
}

// pid is 0 unless the registry runs.
func (r *Registry) pid() int {
	text, _ := os.ReadFile(r.host.Path(r.dir + "/pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if r.host.startTime(pid) == "" {
		return 0
	}
	return pid
}

// Start starts the registry unless it runs, with the images that it had, and waits until it answers.
func (r *Registry) Start(t T) {
	t.Helper()
	if r.pid() != 0 {
		return
	}
	r.host.Run(t, "root", "dir="+r.dir+"\n"+registryScript)
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	err := eventually(bootLimit, func() error {
		response, err := client.Get("http://" + r.Address + "/")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	if err != nil {
		t.Fatalf("the registry did not start: %v\n%s", err, r.Log(t))
	}
}

// Stop ends the registry, so that its port refuses connections.
func (r *Registry) Stop(t T) {
	t.Helper()
	if pid := r.pid(); pid != 0 {
		r.host.kill(t, "KILL", pid)
	}
}

// Log is what the registry has logged so far, with a line for each request.
func (r *Registry) Log(t T) string {
	t.Helper()
	log, err := os.ReadFile(r.host.Path(r.dir + "/log"))
	must(t, err)
	return string(log)
}
