package hostdir

import (
	"encoding/json"
	"math"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// LedgerVersion is the version of the ledgers that this fleet writes.
const LedgerVersion = 1

const useHalfLife = 7 * 24 * time.Hour

// A LedgerEntry is a line of a login's ledger: one job that had cards, and has ended.
type LedgerEntry struct {
	Version  int          `json:"version"`
	Job      string       `json:"job"`
	User     string       `json:"user"`
	Project  string       `json:"project"`
	Priority job.Priority `json:"priority"`
	GPUs     int          `json:"gpus"`
	// Fraction is how much of each card was the job's: 1, unless it shared them, had them from a hold, or they are slices.
	Fraction float64 `json:"fraction"`
	// Rank is 0, but on the other hosts of a job that has several. WaitedSeconds is how long its ticket had waited.
	Rank          int       `json:"rank,omitempty"`
	WaitedSeconds int       `json:"waited,omitempty"`
	Started       time.Time `json:"started"`
	Ended         time.Time `json:"ended"`
	// Utilization is the mean of its cards, in per cent. Both are left out if no sample told them.
	Utilization   *int      `json:"utilization,omitempty"`
	PeakMemoryMiB int       `json:"peak_memory_mib,omitempty"`
	State         job.State `json:"state"`
}

// A Sample is the entry of a job that runs, as if it had ended when its supervisor last looked at its cards.
type Sample struct {
	LedgerEntry
	// IdleSince has, by UUID, when each card that does nothing was first seen so.
	IdleSince map[string]time.Time `json:"idle_since,omitempty"`
}

// sampleLife is how long a Sample holds. One that is older has lost its supervisor, or the driver hangs.
const sampleLife = 2 * time.Minute

// IsFresh reports whether the sample still tells how the job is doing.
func (s Sample) IsFresh(now time.Time) bool { return now.Sub(s.Ended).Abs() < sampleLife }

// ParseSample reports false for a line that is to be passed over.
func ParseSample(line []byte) (Sample, bool) {
	var sample Sample
	err := json.Unmarshal(line, &sample)
	return sample, err == nil && sample.isSound()
}

// isSound is false for an entry of another version, and for one with figures that no job can have.
func (e LedgerEntry) isSound() bool {
	const mostGPUs, longest = 256, 20 * 365 * 24 * time.Hour
	length := e.Ended.Sub(e.Started)
	hasPercent := e.Utilization == nil || *e.Utilization >= 0 && *e.Utilization <= 100
	hasCards := e.GPUs > 0 && e.GPUs <= mostGPUs && e.Fraction >= 0 && e.Fraction <= 1
	hasTimes := !e.Ended.IsZero() && length < longest && e.WaitedSeconds >= 0 && e.WaitedSeconds < int(longest.Seconds())
	return e.Version == LedgerVersion && e.Job != "" && hasCards && hasTimes && hasPercent
}

// Weight returns how many seconds of use one second of a card counts for.
func Weight(priority job.Priority) float64 {
	if priority == job.High {
		return 2
	}
	return 1
}

// A Use sums a ledger up, as the first line of its published copy: each person's card-seconds, which halve in a week.
type Use struct {
	Version int                `json:"version"`
	Time    time.Time          `json:"time"` // that the figures are of
	Seconds map[string]float64 `json:"seconds"`
}

// ParseUse reports false for a line that is to be passed over.
func ParseUse(line []byte) (Use, bool) {
	var use Use
	if len(line) > MaxUseSize || json.Unmarshal(line, &use) != nil || use.Version != LedgerVersion {
		return Use{}, false
	}
	return use, true
}

// Of returns a person's use, as it has faded by now.
func (u Use) Of(user string, now time.Time) float64 {
	halvings := max(now.Sub(u.Time), 0).Hours() / useHalfLife.Hours()
	return max(u.Seconds[user], 0) * math.Exp2(-halvings)
}

// With returns the sum after one more job.
func (u Use) With(entry LedgerEntry) Use {
	const negligible = 0.01
	next := Use{Version: LedgerVersion, Time: entry.Ended, Seconds: map[string]float64{}}
	for user := range u.Seconds {
		if seconds := u.Of(user, next.Time); seconds > negligible {
			next.Seconds[user] = seconds
		}
	}
	length := max(entry.Ended.Sub(entry.Started), 0)
	next.Seconds[entry.User] += length.Seconds() * float64(entry.GPUs) * entry.Fraction * Weight(entry.Priority)
	return next
}
