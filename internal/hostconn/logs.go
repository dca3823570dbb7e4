package hostconn

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed logs.sh
var logsLibrary string

// StreamLogs passes on the lines of jobs. s defines the sh function print_log,
// and has an argument for it for each job.
func StreamLogs(ctx context.Context, host Host, jobs []job.Job, follow bool, emit func(LogLine), s sh.Script) error {
	s.Text += logsLibrary
	s.Vars = append(s.Vars, sh.Flag("follow", follow))
	s.Timeout = sh.NoTimeout
	numbered := func(text string) *job.Job {
		if n, err := strconv.Atoi(text); err == nil && n >= 0 && n < len(jobs) {
			return &jobs[n]
		}
		return nil
	}

	current := &jobs[0]
	stdout := lines.NewWriter(func(line string) {
		// A line without a number is the rest of a very long one.
		if number, text, _ := strings.Cut(line, " "); numbered(number) != nil {
			current, line = numbered(number), text
		}
		emit(LogLine{Job: current, Text: strings.TrimSuffix(line, "\r")})
	})
	var unread *job.Job
	stderr := lines.NewWriter(func(line string) {
		if j := numbered(line); j != nil {
			unread = j
		}
	})
	err := host.Stream(ctx, host.Script(s), stdout, stderr)
	stdout.Flush()
	if err == nil && unread != nil {
		return hint.With(fmt.Errorf("the log of %s could not be read to its end", unread.Name), "its last line here may say why")
	}
	return err
}
