package spool

import (
	"strings"
	"testing"
)

func FuzzReport(f *testing.F) {
	const entry = "00-0000001-ab-1-cd"
	f.Add("spool s\nhead 1 s gpu1\nplan " + entry + " s gpu1\n./" + entry + ":running 0123456789ab 5 0,1 GPU-a,GPU-b\n./" + entry + ":failed 3 9\n./" + entry + ":sent s 01-0000001-ab-2-cd gpu2")
	f.Fuzz(func(t *testing.T, text string) {
		var report Report
		for line := range strings.SplitSeq(text, "\n") {
			report.read(line, new(About))
		}
		for _, r := range report.Records {
			if again, ok := parseEntry(r.Entry.String()); !ok || again != r.Entry {
				t.Fatalf("%s reads again as %s", r.Entry, again)
			}
			// The id becomes part of a local path, and a transfer must lead onward.
			if strings.Trim(r.Job, "0123456789abcdef") != "" || r.Sent != nil && (r.Sent.Entry.Task != r.Entry.Task || r.Sent.Entry.Seq <= r.Entry.Seq) {
				t.Fatalf("%+v", r)
			}
		}
	})
}
