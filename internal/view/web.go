package view

import "github.com/fleet/fleet/internal/report"

// Serving shows where the page of 'web' can be opened. tokenFile is "" if it needs no token.
func (t *Terminal) Serving(url, tokenFile string, hosts int) {
	if t.JSON {
		event(t, report.NewServing(url, tokenFile))
	}
	t.Print("%s", url)
	t.Note("watching %s until Ctrl-C; Prometheus can scrape /metrics", Count(hosts, "host"))
	if tokenFile != "" {
		t.Note("whoever has that token can look, over plain HTTP; for a new one, remove %s and start again", tokenFile)
	}
}
