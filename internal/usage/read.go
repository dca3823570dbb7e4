package usage

import (
	"bufio"
	"compress/gzip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed ledgers.sh
var ledgersScript string

const (
	// mostBytes is about a million jobs. Other logins write most of what is read.
	mostBytes   = 256 << 20
	longestLine = 64 << 10
	readTimeout = 2 * time.Minute
)

var errTooMuch = hint.With(errors.New("its ledgers have more than 256 MiB for that time"),
	"give a shorter --since, or look at /var/tmp/fleet/histories on the host")

// Read returns what all logins have used on a host since that time, and perhaps a day more. Once makes it fit to be added up.
func Read(ctx context.Context, conn hostconn.Host, since time.Time) ([]Entry, error) {
	firstDay := since.UTC().AddDate(0, 0, -1).Format(time.DateOnly) // a line may have its host's time zone
	script := conn.Script(sh.Script{
		Name: "reading the ledgers", Text: ledgersScript, Timeout: readTimeout, Vars: []sh.Var{{Name: "first_day", Value: firstDay}},
	})
	output, toOutput := io.Pipe()
	defer output.Close()
	go func() { toOutput.CloseWithError(conn.Stream(ctx, script, toOutput, io.Discard)) }()
	return parse(output, conn.Target().Name)
}

// parse reads "TIME gzip" or "TIME plain", and then the lines.
func parse(output io.Reader, host string) ([]Entry, error) {
	buffered := bufio.NewReader(output)
	var (
		seconds int64
		packing string
	)
	if _, err := fmt.Fscanln(buffered, &seconds, &packing); err != nil {
		return nil, err
	}
	hostsNow := time.Unix(seconds, 0)
	var text io.Reader = buffered
	if packing == "gzip" {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		text = unpacked
	}
	limited := &io.LimitedReader{R: text, N: mostBytes}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, 2*longestLine)
	var entries []Entry
	for lines.Scan() {
		if sample, ok := hostdir.ParseSample(lines.Bytes()); ok {
			entries = append(entries, Entry{host, asOf(sample, hostsNow)})
		}
	}
	if limited.N == 0 {
		return nil, errTooMuch
	}
	return entries, lines.Err()
}

// asOf has a job that runs go on until now, unless its supervisor has fallen silent.
func asOf(sample hostdir.Sample, hostsNow time.Time) hostdir.LedgerEntry {
	entry := sample.LedgerEntry
	switch {
	case entry.State != job.Running:
	case sample.IsFresh(hostsNow) && hostsNow.After(entry.Ended):
		entry.Ended = hostsNow
	case !sample.IsFresh(hostsNow):
		entry.State = job.Unknown
	}
	return entry
}
