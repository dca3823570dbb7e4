package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/usage"
)

const (
	day            = 24 * time.Hour
	ledgerInterval = time.Minute
	ledgerReach    = 30 * day
)

// A ledger is what a host has last told of the use of its cards.
type ledger struct {
	entries   []usage.Entry
	isCurrent bool // the last reading came through
	due       time.Time
}

func (l ledger) updated(ctx context.Context, h *hosts.Host) ledger {
	if time.Now().Before(l.due) || !keepsLedger(h) {
		return l
	}
	entries, err := h.Ledger(ctx, time.Now().Add(-ledgerReach))
	if err == nil {
		l.entries = entries
	}
	l.isCurrent = err == nil
	l.due = time.Now().Add(ledgerInterval)
	return l
}

// keepsLedger is false for a cluster, which has accounts of its own.
func keepsLedger(h *hosts.Host) bool { return h.Backend.Capabilities().Scheduler == "" }

// A period is the bars of a chart.
type period struct {
	step  time.Duration
	steps int
}

var periodsByDays = map[string]period{"1": {time.Hour, 24}, "7": {6 * time.Hour, 28}, "30": {day, 30}}

// start returns when the first bar begins, if the last holds now and days begin at midnight of a zone that is so far east of UTC.
func (p period) start(now time.Time, offset time.Duration) time.Time {
	return now.Add(offset).Truncate(p.step).Add(-offset).Add(-time.Duration(p.steps-1) * p.step)
}

type usageQuery struct {
	by     usage.By
	period period
	offset time.Duration
	person string   // "" for everybody
	hosts  []string // nil for all
}

func parseUsageQuery(values url.Values) (usageQuery, error) {
	by := cmp.Or(usage.By(values.Get("by")), usage.ByUser)
	if !slices.Contains([]usage.By{usage.ByUser, usage.ByProject, usage.ByHost}, by) {
		return usageQuery{}, errors.New("by is user, project or host")
	}
	period, isKnown := periodsByDays[cmp.Or(values.Get("days"), "30")]
	if !isKnown {
		return usageQuery{}, errors.New("days is 1, 7 or 30")
	}
	minutes, err := strconv.ParseInt(cmp.Or(values.Get("offset"), "0"), 10, 16)
	if err != nil {
		return usageQuery{}, errors.New("offset is the minutes by which your time is ahead of UTC")
	}
	return usageQuery{by, period, time.Duration(minutes) * time.Minute, values.Get("person"), values["host"]}, nil
}

func (b *Board) serveUsage(w http.ResponseWriter, r *http.Request) {
	query, err := parseUsageQuery(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	send(w, jsonType, report.Encode(b.usage(query, time.Now())))
}

func (b *Board) usage(query usageQuery, now time.Time) report.Chart {
	named := map[string]bool{}
	for _, name := range query.hosts {
		named[name] = true
	}
	isWanted := func(host string) bool { return query.hosts == nil || named[host] }
	var (
		ledgers [][]usage.Entry
		unread  []string
	)
	for i, state := range b.states() {
		ledgers = append(ledgers, state.ledger.entries)
		isCurrent := state.ledger.isCurrent && state.problem(now) == nil
		if !isCurrent && isWanted(state.Latest.Host) && keepsLedger(b.pool.Hosts[i]) {
			unread = append(unread, state.Latest.Host)
		}
	}
	from := query.period.start(now, query.offset)
	entries := usage.Once(ledgers...)
	everybody := usage.Tally(entries, usage.ByUser, from)
	entries = slices.DeleteFunc(entries, func(e usage.Entry) bool { return !isWanted(e.Host) || query.person != "" && e.User != query.person })

	chart := report.NewChart(query.by, from, query.period.step, everybody, unread)
	overTime := usage.OverTime(entries, query.by, from, query.period.step, query.period.steps)
	for _, row := range usage.Tally(entries, query.by, from) {
		if series := overTime[row.Key]; series != nil { // else its host's clock is ahead of all the bars
			chart.Add(row, series)
		}
	}
	return chart
}
