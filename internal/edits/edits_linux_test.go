package edits

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/config"
	hostedits "github.com/fleet/fleet/internal/helper/edits"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

// A shell joins the client's side to the host's, with no connection between them.
type shell struct {
	*testing.T
	laptop, host string
	config       config.Config
	service      string
	stage        job.Stage
	follower     *follower
	notices      []string
}

func newShell(t *testing.T, names ...string) *shell {
	s := newDetachedShell(t, names...)
	s.attach()
	return s
}

func newDetachedShell(t *testing.T, names ...string) *shell {
	s := &shell{T: t, laptop: t.TempDir(), stage: job.NewStage(t.TempDir(), "alice/project", "1")}
	s.config = config.Config{Root: s.laptop, Project: "project"}
	s.stage.Code = "c0de"
	s.host = s.stage.FrozenDir()
	for _, name := range names {
		for _, dir := range []string{s.laptop, s.host, filepath.Join(s.stage.ProjectDir, "code", s.stage.Code)} {
			s.write(dir, name, "first")
		}
	}
	s.write(s.stage.DeployDir, "users/shell", "")
	s.freeze()
	return s
}

// freeze has all that is on the host count as given.
func (s *shell) freeze() {
	manifest, err := workdir.Stamp(s.host)
	s.must(err)
	s.must(manifest.Save(s.stage.Manifest()))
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
	list, err := sourceOf(&s.config, protocol.Shell{Origin: Origin(&s.config), Service: s.service})
	s.must(err)
	found, err := list()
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

func TestACopyOfWhatTheHostWritesLeavesItAlone(t *testing.T) {
	s := newShell(t, "a")
	s.write(s.host, "loss.csv", "1,2,")
	log, err := os.OpenFile(filepath.Join(s.host, "loss.csv"), os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	defer log.Close()
	for _, copied := range []string{"1,2,", "", "1,"} {
		s.write(s.laptop, "loss.csv", copied)
		s.catchUp()
		_, err = log.WriteString("3,")
		s.must(err)
	}
	s.must(os.Remove(filepath.Join(s.laptop, "loss.csv")))
	s.catchUp()
	s.expect("a=first loss.csv=1,2,3,3,3,")

	s.write(s.host, "a", "formatted")
	s.write(s.laptop, "a", "formatted")
	s.catchUp()
	s.expect("a=formatted loss.csv=1,2,3,3,3,")
	s.write(s.laptop, "a", "format")
	s.catchUp()
	s.expect("a=format a.host=formatted loss.csv=1,2,3,3,3,", "a had been changed on the host too; that version is now a.host")
}

func TestAServiceKeepsTheMountsThatAreNotFollowed(t *testing.T) {
	s := newDetachedShell(t, "src/a", "src/c", "src/gone", "results/best/model", "lib/b", "log")
	s.service = "dev"
	s.write(s.laptop, "compose.yaml", `services:
  dev:
    image: x
    volumes: ["./src:/src", "./results/best:/best:ro", "${LIB:-./lib}:/lib", "./log:/log", "./data:/data", "./src/c:/c"]
`)
	s.config.Data = map[string]string{"data": "/scratch/data"}
	s.write(s.laptop, "data/sample", "laptop")
	s.write(s.laptop, "src/a", "second")
	// If these were replaced, the container would go on writing to files that have no name.
	s.write(s.laptop, "log", "second")
	s.write(s.laptop, "src/c", "second")
	const stale = " is NOT up to date on the host: the service mounts it by itself; mount its folder instead, or start a new shell"
	s.must(os.Remove(filepath.Join(s.laptop, "src/gone")))
	s.attach()
	s.expect("lib/b=first log=first results/best/model=first src/a=second src/c=first",
		"src/c"+stale, "log"+stale)
	s.must(os.Remove(filepath.Join(s.laptop, "src/c")))
	s.catchUp()
	s.expect("lib/b=first log=first results/best/model=first src/a=second src/c=first")
}

func TestALinkOnTheWayToDataIsNotFollowed(t *testing.T) {
	s := newDetachedShell(t, "a")
	s.config.Data = map[string]string{"data/images": "/scratch/images"}
	s.must(os.Symlink("/Volumes/data", filepath.Join(s.laptop, "data")))
	s.write(s.host, "data/index", "host")
	s.attach()
	s.expect("a=first data/index=host")
}

func TestALinkRemovedWhileDetachedLeadsNoEditElsewhere(t *testing.T) {
	s := newDetachedShell(t, "v1/a")
	s.must(os.Symlink("v1", filepath.Join(s.host, "latest")))
	s.must(os.Symlink("/scratch/outputs", filepath.Join(s.host, "outputs")))
	s.freeze()
	s.write(s.laptop, "latest/a", "second")
	s.attach()
	s.expect("latest/a=second v1/a=first")
	_, err := os.Readlink(filepath.Join(s.host, "outputs"))
	s.must(err)
}

func TestAFileThatIsAwayWhileItIsSentArrivesLater(t *testing.T) {
	s := newShell(t, "a")
	name, away := filepath.Join(s.laptop, "a"), filepath.Join(t.TempDir(), "a")
	s.write(s.laptop, "a", "second")
	exchange := s.follower.exchange
	s.follower.exchange = func(order protocol.EditOrder) (protocol.EditReply, error) {
		s.follower.exchange = exchange
		s.must(os.Rename(name, away))
		return exchange(order)
	}
	s.catchUp()
	s.must(os.Rename(away, name))
	s.catchUp()
	s.expect("a=second")
}

func TestAContainersUserMayWriteToAnEditInItsMount(t *testing.T) {
	s := newShell(t, "src/a")
	s.must(os.Chmod(filepath.Join(s.host, "src"), 0o777))
	s.write(s.laptop, "src/new/b", "new")
	s.catchUp()
	for _, name := range []string{"src/new", "src/new/b"} {
		info, err := os.Stat(filepath.Join(s.host, name))
		s.must(err)
		if info.Mode()&0o006 != 0o006 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}

func TestADownloadIntoTheProjectIsNotReadAtEachLook(t *testing.T) {
	s := newShell(t, "a")
	s.write(s.laptop, "download", "")
	digests := map[string]bool{}
	for _, size := range []int64{1, 2, 2} {
		s.must(os.Truncate(filepath.Join(s.laptop, "download"), largestFile+size))
		s.catchUp()
		digests[s.follower.known["download"].digest] = true
	}
	if len(digests) != 1 {
		t.Errorf("it was read again: %v", digests)
	}
	s.expect("a=first", "download is NOT up to date on the host: a shell follows files of up to 16 MiB; a new shell uploads it")
}
