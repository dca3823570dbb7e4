//go:build linux

package ledger

import (
	"encoding/json"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	mostSamples   = 10_000
	maxSampleSize = 64 << 10
)

// A Running tells all logins what a job has used so far. Its file stays locked until the job is in the ledger.
type Running struct {
	dirs hostdir.Dirs
	name string

	mutex    sync.Mutex
	file     *os.File
	hasEnded bool
}

// NewRunning returns that of a job's attempt, which has published nothing yet.
func NewRunning(dirs hostdir.Dirs) *Running {
	return &Running{dirs: dirs, name: path.Join(dirs.Samples(), publishedName(dirs)+"."+job.NewID())}
}

// Publish replaces the job's sample.
func (r *Running) Publish(sample hostdir.Sample) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.hasEnded {
		return nil
	}
	line, err := json.Marshal(sample)
	if err != nil {
		return err
	}
	if err := claim.MakeSharedDirs(r.dirs, r.dirs.Samples()); err != nil {
		return err
	}
	file, err := sharedfile.Publish(r.name, string(line)+"\n")
	if err != nil {
		return err
	}
	r.file.Close()
	r.file = file
	return nil
}

// End enters the job in the ledger, and only then withdraws its sample.
func (r *Running) End(entry hostdir.LedgerEntry) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.hasEnded = true
	defer r.file.Close()
	defer os.Remove(r.name)
	return Add(r.dirs, entry)
}

// enterLostJobs counts each until its last sample.
func enterLostJobs(dirs hostdir.Dirs) error {
	for _, name := range sharedfile.List(dirs.Samples(), mostSamples) {
		if !strings.HasPrefix(path.Base(name), publishedName(dirs)+".") {
			continue
		}
		file, _ := sharedfile.Read(name, maxSampleSize) // then there is no text
		sample, ok := hostdir.ParseSample(file.Text)
		if file.IsLocked || !ok || os.Remove(name) != nil { // whoever removes it enters it
			continue
		}
		sample.State = job.Unknown
		if err := Add(dirs, sample.LedgerEntry); err != nil {
			return err
		}
	}
	return nil
}
