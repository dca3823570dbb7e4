package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/records"
	"github.com/fleet/fleet/internal/spool"
)

const (
	homeVersion = 1
	receiptName = records.TaskFile
	logName     = "fleet.log"
	logTail     = 10
)

// A home is results/BATCH on this machine. Several clients may work in it at once.
type home string

func (h home) path(parts ...string) string {
	return filepath.Join(append([]string{string(h)}, parts...)...)
}

func (h home) incoming(folder string) string { return h.path(".fleet", "incoming", folder) }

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
	Code     string    `json:"code"`
	Note     string    `json:"note,omitempty"`
}

// receipt returns the zero value if there is none that can be read.
func (h home) receipt(folder string) (r receipt) {
	if readJSON(h.path(folder, receiptName), &r) != nil {
		return receipt{}
	}
	return r
}

type roundFile struct {
	Version int `json:"version"`
	spool.PlanLocation
}

// planLocation returns that of the latest round, or nil.
func (h home) planLocation() (*spool.PlanLocation, error) {
	var latest *spool.PlanLocation
	names, _ := fs.Glob(os.DirFS(h.path(".fleet")), "round-*.json") // the pattern is valid
	for _, name := range names {
		var file roundFile
		err := readJSON(h.path(".fleet", name), &file)
		if err == nil && file.Version != homeVersion {
			err = errors.New("it is of a later fleet")
		}
		if err != nil {
			return nil, hint.With(fmt.Errorf("cannot read %s: %w", h.path(".fleet", name), err), "remove it; the hosts have the same")
		}
		if latest == nil || file.Round > latest.Round {
			latest = &file.PlanLocation
		}
	}
	return latest, nil
}

// agree records where the plan is, unless its round has a location already, and returns the one that counts.
func (h home) agree(planLocation spool.PlanLocation) (*spool.PlanLocation, error) {
	draft := h.path(".fleet", "draft-"+job.NewID())
	final := h.path(".fleet", fmt.Sprintf("round-%d.json", planLocation.Round))
	if err := writeJSON(draft, roundFile{homeVersion, planLocation}); err != nil {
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
	return h.planLocation()
}

func readJSON[T any](path string, value *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

func writeJSON[T any](path string, value T) error {
	return atomicfile.Write(path, 0o666, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// An arrival is one run's results on their way home.
type arrival struct {
	task    *task
	receipt receipt
	// keptSpaces says that an older fleet has named the folder on the host, as the local one is named.
	keptSpaces bool
}

// folder returns the name of the folder on the host.
func (a arrival) folder() string {
	if a.keptSpaces {
		return a.task.folder + "." + a.receipt.Job
	}
	return a.task.hostFolder() + "." + a.receipt.Job
}

// settle puts a whole download in its place, and moves an earlier run's results aside.
func (h home) settle(a arrival) error {
	from, to := h.incoming(a.folder()), h.path(a.task.folder)
	err := writeJSON(filepath.Join(from, receiptName), a.receipt)
	if had := h.receipt(a.task.folder); err == nil && had.Job != a.receipt.Job {
		dropUnfinished(from)
		err = h.moveAside(a.task.folder, had.Job)
		if err == nil {
			err = os.Rename(from, to)
		}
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
	if err := os.MkdirAll(filepath.Dir(aside), 0o777); err != nil {
		return err
	}
	err := os.Rename(h.path(folder), aside)
	if errors.Is(err, fs.ErrNotExist) { // another client was first
		return nil
	}
	return err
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
	return all[max(len(all)-logTail, 0):]
}
