package job

import "fmt"

// A bare job's log is the file "log", and after it "log.1", "log.2" and so on, of which the last two are kept.
const (
	LogStartSize = 64 << 20
	LogPartSize  = 32 << 20
)

// LogCutNotice returns the line that stands for the middle of a log that has reached its cap. A size of 0 is unknown.
func LogCutNotice(size int64) string {
	amount := "output"
	if size > 0 {
		amount = fmt.Sprintf("%.1f MiB", float64(size)/(1<<20))
	}
	return "fleet: " + amount + " cut here, since a log is capped and keeps only its start and its end"
}
