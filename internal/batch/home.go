package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/remote"
)

const (
	homeVersion = 1
	receiptName = ".fleet-task.json"
	logName     = "fleet.log"
	lastLines   = 10
)

// A home is results/BATCH on this machine. Several clients may work in it at once.
type home string

func (h home) path(parts ...string) string {
	return filepath.Join(append([]string{string(h)}, parts...)...)
}

// A receipt lies in a task's folder of results, and says which run they are of.
type receipt struct {
	Version  int       `json:"version"`
	Task     string    `json:"task"`
	Job      string    `json:"job"`
	State    job.State `json:"state"`
	ExitCode *int      `json:"exit_code"`
	Host     string    `json:"host"`
	Attempts int       `json:"attempts"`
	GPUs     []int     `json:"gpus"`
	GPUUUIDs []string  `json:"gpu_uuids"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
}

// receipt returns the zero value if there is none that can be read.
func (h home) receipt(folder string) (r receipt) {
	if text, err := os.ReadFile(h.path(folder, receiptName)); err != nil || json.Unmarshal(text, &r) != nil {
		return receipt{}
	}
	return r
}

type headFile struct {
	Version int `json:"version"`
	spool.Head
}

// head returns that of the latest round, or nil.
func (h home) head() (*spool.Head, error) {
	var latest *spool.Head
	names, _ := fs.Glob(os.DirFS(h.path(".fleet")), "round-*.json") // the pattern is valid
	for _, name := range names {
		var file headFile
		text, err := os.ReadFile(h.path(".fleet", name))
		if err == nil {
			err = json.Unmarshal(text, &file)
		}
		if err == nil && file.Version != homeVersion {
			err = errors.New("it is of a later fleet")
		}
		if err != nil {
			return nil, hint.With(fmt.Errorf("cannot read %s: %w", h.path(".fleet", name), err), "remove it; the hosts have the same")
		}
		if latest == nil || file.Round > latest.Round {
			latest = &file.Head
		}
	}
	return latest, nil
}

// agree records head unless its round has one, and returns the one that counts.
func (h home) agree(head spool.Head) (*spool.Head, error) {
	draft, final := h.path(".fleet", "draft-"+job.NewID()), h.path(".fleet", fmt.Sprintf("round-%d.json", head.Round))
	if err := writeJSON(draft, headFile{homeVersion, head}); err != nil {
		return nil, hint.With(err, "the batch's results need a folder that you can write to")
	}
	defer os.Remove(draft)
	if err := os.Link(draft, final); err != nil && !errors.Is(err, fs.ErrExist) {
		if _, missing := os.Stat(final); missing != nil { // some disks have no hard links
			if err := os.Rename(draft, final); err != nil {
				return nil, err
			}
		}
	}
	return h.head()
}

func writeJSON[T any](path string, value T) error {
	return atomicfile.Write(path, 0o666, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// An arrival is one run's results on their way home.
type arrival struct {
	task    *task
	receipt receipt
}

func (a arrival) folder() string { return a.task.folder + "." + a.receipt.Job }

// settle puts a whole download in its place, and moves an earlier run's results aside.
func (h home) settle(a arrival) error {
	from, to := h.path(".fleet", "incoming", a.folder()), h.path(a.task.folder)
	err := writeJSON(filepath.Join(from, receiptName), a.receipt)
	if had := h.receipt(a.task.folder); err == nil && had.Job != a.receipt.Job {
		dropUnfinished(from)
		err = cmp.Or(h.moveAside(a.task.folder, had.Job), os.Rename(from, to))
	}
	if h.receipt(a.task.folder).Job == a.receipt.Job { // perhaps by another client
		_ = os.RemoveAll(from) // what stays is only a copy
		return nil
	}
	return err
}

func (h home) moveAside(folder, itsJob string) error {
	if _, err := os.Lstat(h.path(folder)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	aside := h.path(".fleet", "earlier", folder+"."+folderName(itsJob))
	if _, err := os.Lstat(aside); err == nil || itsJob == "" {
		aside = h.path(".fleet", "earlier", folder+"."+job.NewID())
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(aside), 0o777), os.Rename(h.path(folder), aside))
}

var unfinishedName = regexp.MustCompile(`^\.fleet-[A-Z2-7]{26}$`)

// dropUnfinished removes the half files that a killed client has left. One that stays does no harm.
func dropUnfinished(dir string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if unfinishedName.MatchString(filepath.Base(path)) {
			_ = os.Remove(path)
		}
		return nil
	})
}

// tail returns the last lines of a task's log.
func (h home) tail(folder string) []string {
	file, err := os.Open(h.path(folder, logName))
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-16<<10, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(file)           // what came is enough
	all := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	return all[max(len(all)-lastLines, 0):]
}

// fetch brings these runs' results home.
func (s *site) fetch(ctx context.Context, host job.Host, results string, arrivals []arrival) error {
	folders := make([]string, len(arrivals))
	for i, a := range arrivals {
		folders[i] = "./" + a.folder()
	}
	// One command for many tasks, where SFTP would need a session for each.
	out, err := host.Run(ctx, remote.Script{
		Name: "listing results", Args: folders, Vars: []remote.Var{{Name: "results", Value: results}}, Timeout: 10 * time.Minute,
		Text: `cd "$results" 2>/dev/null || exit 0
			for folder; do shift; [ ! -d "$folder" ] || set -- "$@" "$folder"; done
			[ $# = 0 ] || find "$@" -exec stat -c '%f %s %Y %n' {} +`,
	})
	if err != nil {
		return err
	}
	entries, home := parseListing(string(out)), s.batch.home
	got, err := host.Download(ctx, remote.Download{Dir: results, Entries: entries, To: home.path(".fleet", "incoming")})
	if err != nil {
		return err
	}
	if len(got.Skipped) > 0 {
		s.batch.Observer.Warn(fmt.Sprintf("%s: special files or links that lead elsewhere were not fetched, such as %s", s.target.Name, slices.Min(got.Skipped)))
	}
	for _, a := range arrivals {
		if !slices.ContainsFunc(entries, func(e remote.Entry) bool { return e.Path == a.folder() }) {
			s.batch.change(func() { a.task.vanished = a.receipt.Job })
			continue
		}
		if err := home.settle(a); err != nil {
			return err
		}
		s.batch.change(func() { a.task.home = a.receipt })
	}
	return nil
}

var listed = regexp.MustCompile(`^([0-9a-f]{1,8}) (\d+) (-?\d+) \./(.*)$`)

func parseListing(text string) (entries []remote.Entry) {
	const kindBits, folder, file, link = 0xf000, 0x4000, 0x8000, 0xa000
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		m := listed.FindStringSubmatch(line)
		if m == nil {
			if len(entries) > 0 {
				entries[len(entries)-1].Path += "\n" + line
			}
			continue
		}
		// The pattern has checked that these are numbers.
		raw, _ := strconv.ParseUint(m[1], 16, 32)
		size, _ := strconv.ParseInt(m[2], 10, 64)
		seconds, _ := strconv.ParseInt(m[3], 10, 64)
		mode := fs.FileMode(raw).Perm()
		switch raw & kindBits {
		case folder:
			mode |= fs.ModeDir
		case link:
			mode |= fs.ModeSymlink
		case file:
		default:
			mode |= fs.ModeIrregular
		}
		entries = append(entries, remote.Entry{Path: m[4], Mode: mode, Size: size, ModTime: time.Unix(seconds, 0)})
	}
	return entries
}
