//go:build linux

package soak_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A run is one start of job.sh, as its record and the kernel tell it.
type run struct {
	*launch
	host     *host
	task, id string

	pid       string // of a process of it; "" once it has ended
	lastAlive int    // the last step after which it ran
	closed    bool   // it had ended by the look before this one, so its record is whole

	text                string
	cards, clashes      []string
	code                []string // as it read it, at its start and at its end
	hasSecret           bool
	wrote, up, finished bool
}

func (r *run) String() string {
	return fmt.Sprintf("job %s on %s (cards %v)", r.task, r.host.Name, r.cards)
}

// recordOf names the record that a process has open. The lab's /proc has the processes of all hosts and containers.
func recordOf(pid string) string {
	link, _ := os.Readlink("/proc/" + pid + "/fd/7")
	if name, ok := strings.CutPrefix(link, witnessDir+"/runs/"); ok {
		return name
	}
	return ""
}

func names(dir string) []string {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	all, _ := file.Readdirnames(0)
	return all
}

// countRuns counts the host's records whose names begin with prefix.
func (h *host) countRuns(prefix string) (count int) {
	for _, name := range names(h.Path(witnessDir + "/runs")) {
		if strings.HasPrefix(name, prefix) {
			count++
		}
	}
	return count
}

// readRuns lists records, then processes, and then reads: so a run that has no process has written all that it ever will.
func (w *world) readRuns() {
	for _, h := range w.hosts {
		for _, name := range names(h.Path(witnessDir + "/runs")) {
			task, id, _ := strings.Cut(name, ".")
			token, _, _ := strings.Cut(task, "+")
			if w.launches[token] == nil {
				w.broken(7, "text was run as a command on %s, and made the file %s", h.Name, name)
			} else if w.runs[name] == nil {
				w.runs[name] = &run{launch: w.launches[token], host: h, task: task, id: id, pid: "?"}
			}
		}
	}
	pids := map[string]string{}
	for _, pid := range names("/proc") {
		if name := recordOf(pid); name != "" && pids[name] == "" {
			pids[name] = pid
		}
	}
	for name, r := range w.runs {
		r.closed = r.pid == ""
		if r.closed {
			continue
		}
		r.pid = pids[name]
		if r.pid != "" {
			r.lastAlive = len(w.steps)
		}
		record, err := os.ReadFile(r.host.Path(witnessDir + "/runs/" + name))
		must(w.t, err)
		r.parse(string(record))
	}
}

func (r *run) parse(record string) {
	r.cards, r.clashes, r.code = nil, nil, nil
	for line := range strings.Lines(record) {
		word, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch word {
		case "text":
			r.text = rest
		case "secret":
			r.hasSecret = rest == fmt.Sprint(len(secret))
		case "card":
			r.cards = append(r.cards, rest)
		case "clash":
			r.clashes = append(r.clashes, rest)
		case "code":
			r.code = append(r.code, rest)
		case "wrote":
			r.wrote = true
		case "up":
			r.up = true
		case "end":
			r.finished = true
		}
	}
}

func (r *run) alive() bool { return r.pid != "" && strings.HasSuffix(recordOf(r.pid), r.id) }

// codeNow reads the code as the job would.
func (r *run) codeNow() string {
	from := "/cwd/"
	if filepath.IsAbs(r.codeFile) {
		from = "/root"
	}
	content, err := os.ReadFile("/proc/" + r.pid + from + r.codeFile)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// A container is what dockerd keeps on disk of one.
type container struct {
	Name   string
	Config struct{ Labels map[string]string }
	State  struct{ StartedAt time.Time }
	seen   int // after which step
}

func (h *host) readContainers(step int) {
	for _, id := range names(h.Path("/var/lib/docker/containers")) {
		c := h.containers[id]
		if c.State.StartedAt.IsZero() {
			config, _ := os.ReadFile(h.Path("/var/lib/docker/containers/" + id + "/config.v2.json"))
			_ = json.Unmarshal(config, &c) // it may be on its way in or out
		}
		c.seen = step
		h.containers[id] = c
	}
}

// walk visits the files where fleet may write, and tells whether other logins can read them.
func (h *host) walk(visit func(path string, open bool)) {
	for _, top := range []string{"/home", "/tmp", "/var/tmp", "/dev/shm"} {
		open := map[string]bool{filepath.Dir(h.Path(top)): true}
		_ = filepath.WalkDir(h.Path(top), func(path string, entry fs.DirEntry, err error) error {
			var mode fs.FileMode
			if err == nil && open[filepath.Dir(path)] {
				if info, err := entry.Info(); err == nil {
					mode = info.Mode()
				}
			}
			if err == nil && entry.IsDir() {
				open[path] = mode&0o001 != 0
			} else if err == nil && entry.Type().IsRegular() {
				visit(path, mode&0o004 != 0)
			}
			return nil // files come and go
		})
	}
}

// newInLog returns the lines that a log has got since the last call.
func (h *host) newInLog(path string) []byte {
	file, err := os.Open(h.Path(path))
	if err != nil {
		return nil
	}
	defer file.Close()
	var text bytes.Buffer
	_, _ = file.Seek(h.logsRead[path], 0)
	_, _ = text.ReadFrom(file)
	h.logsRead[path] += int64(bytes.LastIndexByte(text.Bytes(), '\n') + 1)
	return text.Bytes()
}

// A spy reads the command line of each new process in the lab, as any login could. It misses those of a few milliseconds.
type spy struct {
	read   atomic.Int64
	caught atomic.Pointer[string]
}

func startSpy(t *testing.T) *spy {
	var (
		s       spy
		running sync.WaitGroup
	)
	running.Go(func() {
		// Each is read twice, since the first time it may only have forked.
		for first, next := 0, 0; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			load, _ := os.ReadFile("/proc/loadavg")
			last, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
			for pid := first; pid <= last; pid++ {
				line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
				if len(line) > 0 && pid >= next {
					s.read.Add(1)
				}
				if bytes.Contains(line, []byte(secret)) {
					s.caught.Store(new(strings.ReplaceAll(string(line), "\x00", " ")))
				}
			}
			first, next = min(next, last), last+1
		}
	})
	t.Cleanup(running.Wait)
	return &s
}
