//go:build linux

// Package user drives the built fleet as a person on the lab's client would.
package user

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// hangTimeout ends a test that hangs. No test measures time by it.
const hangTimeout = 3 * time.Minute

// A User is a login with a project folder, and a $HOME of the test's own.
// ssh's files stay in the login's real home, lab.Home.
type User struct {
	Login string
	Home  string
	Dir   string   // where commands run; a folder called "project"
	Env   []string // added to each command's

	t          testing.TB
	program    string // "" for this checkout's fleet
	runtimeDir string // has the sockets of kept connections
}

// New returns login with an empty project.
func New(t testing.TB, login string) *User {
	t.Helper()
	u := &User{Login: login, Home: lab.TempDir(t, login), t: t}
	u.Dir = filepath.Join(u.Home, "project")
	u.mkdir(u.Dir)
	u.runtimeDir = lab.TempDir(t, login)
	t.Cleanup(func() {
		if len(u.KeptLogins()) > 0 {
			u.must(u.plainCommand(lab.Fleet(t), "disconnect").Run())
		}
	})
	return u
}

// In returns the same person at work in another folder, named from the home.
func (u *User) In(dir string) *User {
	other := *u
	other.Dir = filepath.Join(u.Home, dir)
	other.mkdir(other.Dir)
	return &other
}

// WithReleased returns the same person with the released fleet.
func (u *User) WithReleased() *User {
	other := *u
	other.program = lab.Released(u.t)
	return &other
}

// WithWrongClock returns the same person at a laptop whose clock is so far ahead.
func (u *User) WithWrongClock(ahead time.Duration) *User {
	other := *u
	program, variable := lab.FleetWithWrongClock(u.t, ahead)
	other.program, other.Env = program, append(slices.Clone(u.Env), variable)
	return &other
}

func (u *User) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *User) own(path string) {
	home, err := os.Stat(u.Home)
	u.must(err)
	owner := home.Sys().(*syscall.Stat_t)
	u.must(os.Lchown(path, int(owner.Uid), int(owner.Gid)))
}

func (u *User) mkdir(dir string) {
	if _, err := os.Stat(dir); err != nil {
		u.mkdir(filepath.Dir(dir))
		u.must(os.Mkdir(dir, 0o755))
		u.own(dir)
	}
}

// Path returns where a file of the project is.
func (u *User) Path(name string) string { return filepath.Join(u.Dir, name) }

// Write writes a file of the project, and the folders above it.
func (u *User) Write(name, content string) {
	u.t.Helper()
	u.mkdir(filepath.Dir(u.Path(name)))
	u.must(os.WriteFile(u.Path(name), []byte(content), 0o644))
	u.own(u.Path(name))
}

// CopyExample copies a project of the checkout's examples, for a test in a package of test/e2e. A file that the user has stays.
func (u *User) CopyExample(name string) {
	u.t.Helper()
	example := os.DirFS("../../../examples/" + name)
	u.must(fs.WalkDir(example, ".", func(file string, entry fs.DirEntry, err error) error {
		if _, missing := os.Stat(u.Path(file)); err != nil || missing == nil || entry.IsDir() || strings.HasPrefix(file, "results/") {
			return err
		}
		text, err := fs.ReadFile(example, file)
		u.Write(file, string(text))
		return err
	}))
}

// Read returns a file of the project.
func (u *User) Read(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(u.Path(name))
	u.must(err)
	return string(content)
}

// Fetched returns the content of all files of that name among the user's results.
func (u *User) Fetched(name string) (content string) {
	u.must(fs.WalkDir(os.DirFS(u.Dir), "results", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			content += u.Read(path)
		}
		return err
	}))
	return content
}

// Command returns fleet with args, not yet started.
func (u *User) Command(args ...string) *exec.Cmd {
	cmd := u.plainCommand(cmp.Or(u.program, lab.Fleet(u.t)), args...)
	cmd.Dir = u.Dir
	cmd.Env = append(cmd.Env, u.Env...)
	return cmd
}

func (u *User) plainCommand(program string, args ...string) *exec.Cmd {
	cmd := lab.Command(u.Login, program, args...)
	cmd.Env = append(cmd.Env, "HOME="+u.Home, "XDG_RUNTIME_DIR="+u.runtimeDir)
	return cmd
}

// Fleet runs fleet to its end, with pipes.
func (u *User) Fleet(args ...string) Result {
	u.t.Helper()
	return u.Start(args...).Wait()
}

// OK runs fleet, which must succeed.
func (u *User) OK(args ...string) Result {
	u.t.Helper()
	return u.Fleet(args...).Exits(0)
}

// AwaitLog waits until the log of a job has text.
func (u *User) AwaitLog(job, text string) {
	u.t.Helper()
	Eventually(u.t, job+" has printed "+text, func() bool { return strings.Contains(u.OK("logs", job).Stdout, text) })
}

// A Result is a run of fleet that has ended.
type Result struct {
	Stdout, Stderr string // on a terminal, all is in Stdout
	Code           int

	t    testing.TB
	args []string
}

func (r Result) String() string {
	return "fleet " + strings.Join(r.args, " ") + "\n--- stdout\n" + r.Stdout + "--- stderr\n" + r.Stderr
}

// Exits ends the test unless the exit code is code.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("exit code %d, want %d: %s", r.Code, code, r)
	}
	return r
}

// Says fails the test unless each text is in stdout or stderr.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !contains(r.Stdout+r.Stderr, text) {
			r.t.Errorf("%q is not in the output of %s", text, r)
		}
	}
	return r
}

// Omits fails the test if a text is in stdout or stderr.
func (r Result) Omits(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if contains(r.Stdout+r.Stderr, text) {
			r.t.Errorf("%q is in the output of %s", text, r)
		}
	}
	return r
}

// contains also finds a text that a terminal's message broke over lines.
func contains(output, text string) bool {
	return strings.Contains(output, text) || strings.Contains(strings.ReplaceAll(output, "\r\n       ", " "), text)
}

// Decode reads stdout, which must be one JSON document.
func Decode[T any](r Result) (document T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &document); err != nil {
		r.t.Fatalf("%v: %s", err, r)
	}
	return document
}

// Eventually waits until holds returns true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangTimeout); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
