// Package jobnames remembers what the user's jobs are called, so that completion needs no host.
package jobnames

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/job"
)

const (
	version    = 1
	maxPerHost = 200
)

// plainName matches what a shell can put on a command line as it is. A host may send any name.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

type cache struct {
	Version int                 `json:"version"`
	ByHost  map[string][]string `json:"by_host"`
}

func file() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "fleet", "job-names.json"), err
}

// Load returns the names by host, as they were last seen.
func Load() map[string][]string {
	var saved cache
	name, _ := file()
	text, _ := os.ReadFile(name)
	if json.Unmarshal(text, &saved) != nil || saved.Version != version || saved.ByHost == nil {
		return map[string][]string{}
	}
	return saved.ByHost
}

// Seen gathers the names that one command sees. It is safe for concurrent use.
type Seen struct {
	mutex           sync.Mutex
	listed, started map[string][]string
}

// NewSeen returns an empty Seen.
func NewSeen() *Seen { return &Seen{listed: map[string][]string{}, started: map[string][]string{}} }

// Listed takes all the jobs that a host has.
func (s *Seen) Listed(host string, jobs []job.Job) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.listed[host] = namesOf(jobs)
}

// Started takes new jobs of a host.
func (s *Seen) Started(host string, jobs []job.Job) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.started[host] = namesOf(jobs)
}

func namesOf(jobs []job.Job) (names []string) {
	for _, j := range jobs {
		if j.Mine && plainName.MatchString(j.Name) && len(names) < maxPerHost {
			names = append(names, j.Name)
		}
	}
	return names
}

// Save lays what was seen over what was known. A cache that cannot be written costs only completions.
func (s *Seen) Save() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.listed)+len(s.started) == 0 {
		return
	}
	before := Load()
	now := maps.Clone(before)
	maps.Copy(now, s.listed)
	for host, names := range s.started {
		others := slices.DeleteFunc(slices.Clone(now[host]), func(name string) bool { return slices.Contains(names, name) })
		now[host] = slices.Concat(names, others[:min(len(others), maxPerHost-len(names))])
	}
	maps.DeleteFunc(now, func(_ string, names []string) bool { return len(names) == 0 })
	name, err := file()
	if err != nil || maps.EqualFunc(before, now, slices.Equal) || os.MkdirAll(filepath.Dir(name), 0o700) != nil {
		return
	}
	_ = atomicfile.Write(name, 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(cache{version, now}) })
}
