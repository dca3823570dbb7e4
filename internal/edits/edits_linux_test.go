package edits

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hostedits "github.com/fleet/fleet/internal/helper/edits"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
)

// A shell joins the client's side to the host's, with no connection between them.
type shell struct {
	*testing.T
	laptop, host string
	stage        job.Stage
	follower     *follower
	notices      []string
}

func newShell(t *testing.T, names ...string) *shell {
	s := &shell{T: t, laptop: t.TempDir(), stage: job.NewStage(t.TempDir(), "alice/project", "1")}
	s.stage.Code = "c0de"
	s.host = s.stage.FrozenDir()
	for _, name := range names {
		for _, dir := range []string{s.laptop, s.host, filepath.Join(s.stage.ProjectDir, "code", s.stage.Code)} {
			s.write(dir, name, "first")
		}
	}
	s.write(s.stage.DeployDir, "users/shell", "")
	manifest, err := workdir.Stamp(s.host)
	s.must(err)
	s.must(manifest.Save(s.stage.Manifest()))
	s.attach()
	return s
}

func (s *shell) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shell) write(dir, name, text string) {
	s.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	s.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

// attach is a new client, which knows nothing of earlier ones.
func (s *shell) attach() {
	s.follower = &follower{told: map[string]bool{}, notice: func(text string) { s.notices = append(s.notices, text) }}
	s.follower.exchange = func(order protocol.EditOrder) (protocol.EditReply, error) {
		order.Job, order.Stage = "shell", s.stage
		return hostedits.Apply(order)
	}
	s.catchUp()
}

func (s *shell) catchUp() {
	files, err := tree.Open(s.laptop, nil, nil)
	s.must(err)
	found, err := files.Find(".")
	s.must(err)
	s.must(s.follower.catchUp(found))
}

func (s *shell) expect(files string, notices ...string) {
	s.Helper()
	var got []string
	s.must(fs.WalkDir(os.DirFS(s.host), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(filepath.Join(s.host, name))
			got = append(got, name+"="+string(text))
		}
		return err
	}))
	if strings.Join(got, " ") != files {
		s.Errorf("the host has %q, want %q", got, files)
	}
	if fmt.Sprint(s.notices) != fmt.Sprint(notices) {
		s.Errorf("the user was told %q, want %q", s.notices, notices)
	}
	s.notices = nil
}

func TestEditsArriveAndPrivateFilesDoNot(t *testing.T) {
	s := newShell(t, "a", "gone")
	s.write(s.laptop, "a", "again") // of the same size, within the same second
	s.write(s.laptop, "new/b", "new")
	s.write(s.laptop, ".env", "TOKEN=secret")
	s.write(s.laptop, ".git/config", "secret")
	s.must(os.Remove(filepath.Join(s.laptop, "gone")))
	s.catchUp()
	s.expect("a=again new/b=new")

	given, err := workdir.Load(s.stage.Manifest())
	s.must(err)
	workdir.Tidy(s.host, given)
	if _, err := os.Stat(filepath.Join(s.host, "a")); err == nil {
		t.Error("an edit counts as a result")
	}
}

func TestWhatTheHostWroteIsNeverLost(t *testing.T) {
	s := newShell(t, "both", "only-there", "removed")
	for _, name := range []string{"both", "only-there", "removed", "new"} {
		s.write(s.host, name, "host")
	}
	s.write(s.laptop, "both", "laptop")
	s.write(s.laptop, "new", "laptop")
	s.must(os.Remove(filepath.Join(s.laptop, "removed")))
	s.catchUp()
	const files = "both=laptop both.host=host new=laptop new.host=host only-there=host removed=host"
	s.expect(files, "both had been changed on the host too; that version is now both.host",
		"new had been changed on the host too; that version is now new.host")

	s.attach()
	s.expect(files)

	s.write(s.host, "both", "host again")
	s.write(s.laptop, "both", "laptop again")
	s.attach()
	s.expect("both=laptop again both.host=host both.host2=host again new=laptop new.host=host only-there=host removed=host",
		"both had been changed on the host too; that version is now both.host2")
}

func TestEditsMadeWhileDetachedArriveWithAttach(t *testing.T) {
	s := newShell(t, "a", "gone")
	s.write(s.laptop, "a", "second")
	s.catchUp()
	s.write(s.laptop, "a", "first")
	s.must(os.Remove(filepath.Join(s.laptop, "gone")))
	s.attach()
	s.expect("a=first")
}

func TestALinkOnTheHostLeadsNoEditOutOfTheShell(t *testing.T) {
	s := newShell(t, "a")
	elsewhere := t.TempDir()
	s.must(os.Symlink(elsewhere, filepath.Join(s.host, "data")))
	s.write(s.laptop, "data/x", "laptop")
	s.catchUp()
	if written, _ := os.ReadDir(elsewhere); len(written) > 0 || len(s.notices) != 1 || !strings.HasPrefix(s.notices[0], "data/x is NOT up") {
		t.Errorf("%v was written, and the user was told %q", written, s.notices)
	}
}

func TestAFilePastTheLimitIsNamed(t *testing.T) {
	s := newShell(t, "big")
	s.must(os.Truncate(filepath.Join(s.laptop, "big"), largestFile+1))
	s.catchUp()
	s.expect("big=first", "big is NOT up to date on the host: a shell follows files of up to 16 MiB; a new shell uploads it")
}
