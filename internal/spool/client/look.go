package client

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/spool"
)

var (
	//go:embed spool.sh
	enterScript string
	//go:embed look.sh
	lookScript string
)

// inSpool returns a script that runs text in a spool's folder.
func inSpool(host hostconn.Host, spoolPath, name, text string, timeout time.Duration) sh.Script {
	return host.Script(sh.Script{Name: name, Text: enterScript + text, Timeout: timeout, Vars: []sh.Var{
		{Name: "spool_path", Value: spoolPath},
		{Name: "known_version", Value: strconv.Itoa(spool.Version)},
	}})
}

// Look returns all that a spool knows, and changes nothing on the host. One that is missing has no ID.
func Look(ctx context.Context, host hostconn.Host, name spool.Name) (*Session, spool.Report, error) {
	about, report, err := look(ctx, host, name)
	if err != nil {
		return nil, report, err
	}
	return &Session{About: about, Name: name, host: host}, report, nil
}

func look(ctx context.Context, host hostconn.Host, name spool.Name) (spool.About, spool.Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(answerTimeout, func() { cancel(errSilent) })
	defer silence.Stop()
	var (
		seen listing
		size budget
	)
	for line, err := range host.Lines(ctx, inSpool(host, name.Path(), "spool", lookScript, sh.NoTimeout)) {
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return spool.About{}, spool.Report{}, err
		}
		silence.Reset(answerTimeout)
		size.spend(line)
		if err := size.check(); err != nil {
			return spool.About{}, spool.Report{}, err
		}
		seen.read(line)
	}
	seen.endRecord()
	return seen.about, seen.report, nil
}

// A listing is what look.sh has printed so far.
type listing struct {
	about  spool.About
	report spool.Report

	entry  spool.Entry // whose record is being read
	record []byte
}

func (l *listing) read(line string) {
	key, value, _ := strings.Cut(line, " ")
	switch key {
	case "spool":
		l.about.ID = value
	case "dir":
		l.about.Dir = value
	case "host":
		l.about.Host = value
	case "head":
		l.about.PlanLocation = spool.ParsePlanLocation(value)
	case "code":
		l.about.CodeIDs = append(l.about.CodeIDs, value)
	case "working":
		l.report.Working = true
	case "paused":
		l.report.Paused = true
	case "waiting":
		l.report.Waiting = cmp.Or(l.report.Waiting, value) // only the first line counts
	case "trouble":
		l.report.Trouble = value
	case "plan":
		if transfer, ok := spool.ParseTransfer(value); ok {
			l.report.Plan = append(l.report.Plan, transfer)
		}
	default:
		l.readRecordLine(line)
	}
}

func (l *listing) readRecordLine(packed string) {
	entry, line, ok := spool.ParsePackedLine(packed)
	if !ok {
		return
	}
	if entry != l.entry {
		l.endRecord()
		l.entry = entry
	}
	l.record = append(l.record, line+"\n"...)
}

func (l *listing) endRecord() {
	if len(l.record) > 0 {
		l.report.Records = append(l.report.Records, spool.ParseRecord(l.entry, string(l.record)))
		l.record = l.record[:0]
	}
}
