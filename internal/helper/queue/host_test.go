//go:build linux

package queue_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// The test binary is the helper too, so sessions, workers and runners are real processes.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == protocol.Flag {
		os.Exit(helper.Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

const codeID = "c0de"

var batchName = spool.Name{Login: "alice", Owner: "alice", Project: "p", Batch: "b"}

// A host is a folder that stands for a login's home and /var/tmp. Its tasks take no cards.
type host struct {
	*testing.T
	home string
	dirs hostdir.Dirs
}

func newHost(t *testing.T) *host {
	t.Helper()
	t.Parallel()
	return anotherHost(t)
}

func anotherHost(t *testing.T) *host {
	t.Helper()
	home := t.TempDir()
	h := &host{T: t, home: home, dirs: hostdir.Dirs{Login: "alice", Shared: home + "/shared", Remote: home, Host: home + "/v1"}}
	t.Cleanup(func() {
		h.write("go", "")
		h.await("no process is left", func() bool { return len(h.processes("queue-")) == 0 })
	})
	return h
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) equal(what string, got, want string) {
	h.Helper()
	if got != want {
		h.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (h *host) write(name, text string) {
	h.Helper()
	h.must(os.MkdirAll(filepath.Dir(filepath.Join(h.home, name)), 0o777))
	h.must(os.WriteFile(filepath.Join(h.home, name), []byte(text), 0o666))
}

// read returns the text of the files that match a pattern in the home.
func (h *host) read(pattern string) (text string) {
	names, _ := filepath.Glob(filepath.Join(h.home, pattern))
	for _, name := range names {
		content, _ := os.ReadFile(name)
		text += string(content)
	}
	return text
}

const (
	spoolDir   = "v1/projects/alice/p/batches/b/"
	resultsDir = "v1/projects/alice/p/outputs/batch-b/"
)

func (h *host) await(what string, isSo func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !isSo(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("it never came about that %s", what)
		}
	}
}

// processes returns those of this host's helpers whose command begins so.
func (h *host) processes(command string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		line, _ := os.ReadFile(file)
		if bytes.Contains(line, []byte(protocol.Flag+"\x00"+command)) && bytes.Contains(line, []byte(h.home+"/")) {
			pid, _ := strconv.Atoi(strings.Split(file, "/")[2])
			pids = append(pids, pid)
		}
	}
	return pids
}

func (h *host) kill(command string) {
	for _, pid := range h.processes(command) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	h.await("they are dead", func() bool { return len(h.processes(command)) == 0 })
}

// freeze uploads code with these files, each of which holds its own name.
func (h *host) freeze(names ...string) *spool.Code {
	frozen := filepath.Join(h.home, "deploy", "files")
	h.must(os.MkdirAll(frozen, 0o777))
	for _, name := range names {
		h.write("deploy/files/"+name, name)
	}
	manifest, err := workdir.Stamp(frozen)
	h.must(err)
	h.must(manifest.Save(filepath.Join(h.home, "deploy", "manifest")))
	h.write("stage/lock", "")
	stage := job.Stage{Dir: filepath.Join(h.home, "stage"), ProjectDir: h.home, DeployDir: filepath.Dir(frozen)}
	return &spool.Code{ID: codeID, Stage: stage}
}

func entry(n int) spool.Entry { return spool.Entry{Order: n, Task: fmt.Sprint("a", n), CodeID: codeID} }

func taskSpec(n int, command string) job.Spec {
	return job.Spec{
		Version: job.SpecVersion, Name: fmt.Sprint("t", n), Person: batchName.Person(), Runtime: job.RuntimeProcess,
		Command: job.Words{command}, Env: job.Words{fmt.Sprint("N=", n)}, Task: &job.Task{Folder: job.Text(fmt.Sprint("t", n)), Workdir: "."},
	}
}

// gated notes its start, and lasts until it is let go.
const gated = `echo $N >>~/starts; until [ -e ~/go ]; do sleep 0.02; done; echo ran $N`

// A client is the other end of a session.
type client struct {
	*host
	in    io.Writer
	out   *bufio.Scanner
	leave func()

	about   spool.About
	status  spool.Status
	plan    []spool.Transfer
	records map[spool.Entry]*spool.Record
}

func (h *host) connect() *client {
	h.Helper()
	cmd := exec.Command(os.Args[0], protocol.Flag, spool.Command)
	cmd.Env = append(h.dirs.Environment(), "HOME="+h.home, "PATH="+os.Getenv("PATH"))
	in, err := cmd.StdinPipe()
	h.must(err)
	out, err := cmd.StdoutPipe()
	h.must(err)
	h.must(cmd.Start())
	leave := func() {
		in.Close()
		_ = cmd.Wait()
	}
	h.Cleanup(leave)
	c := &client{host: h, leave: leave, in: in, out: bufio.NewScanner(out), records: map[spool.Entry]*spool.Record{}}
	c.out.Buffer(nil, 1<<20)
	c.out.Scan() // the greeting
	message, err := json.Marshal(batchName)
	h.must(err)
	c.exchange(message)
	return c
}

// ask returns how many records the answer had.
func (c *client) ask(orders spool.Orders) int {
	c.Helper()
	message, err := json.Marshal(orders)
	c.must(err)
	return c.exchange(message)
}

func (c *client) exchange(message []byte) (records int) {
	c.Helper()
	_, err := fmt.Fprintf(c.in, "%d\n%s.end", len(message)+len(".end"), message)
	c.must(err)
	for c.out.Scan() {
		var reply spool.Reply
		c.must(json.Unmarshal(c.out.Bytes(), &reply))
		c.must(reply.Failure.Err())
		if reply.About != nil {
			c.about = *reply.About
		}
		c.plan = append(c.plan, reply.Plan...)
		for entry, text := range reply.Records {
			c.records[entry] = spool.ParseRecord(entry, text)
			records++
		}
		if reply.Status != nil {
			c.status = *reply.Status
			return records
		}
	}
	c.Fatal("the session has ended")
	return 0
}

// submit delivers specs as the entries 1, 2 and so on.
func (c *client) submit(code *spool.Code, settings spool.Settings, specs ...job.Spec) {
	c.Helper()
	settings.Host = "here"
	orders := spool.Orders{Code: code, Settings: &settings}
	for i, spec := range specs {
		c.must(orders.Deliver(entry(i+1), spec))
	}
	c.ask(orders)
}

func (c *client) awaitEnd() {
	c.Helper()
	c.await("the worker ends", func() bool {
		c.ask(spool.Orders{})
		return !c.status.Working
	})
	c.ask(spool.Orders{})
}

func (c *client) awaitStarts(count int) {
	c.Helper()
	c.await("tasks start", func() bool { return len(strings.Fields(c.read("starts"))) >= count })
}

// states returns those of the first entries of the tasks 1 to count.
func (c *client) states(count int) string {
	var states []string
	for n := 1; n <= count; n++ {
		states = append(states, string(c.records[entry(n)].State))
	}
	return strings.Join(states, " ")
}
