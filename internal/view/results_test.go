package view

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/metrics"
	"github.com/fleet/fleet/internal/report"
)

func TestCSVKeepsTextTextAndNumbersNumbers(t *testing.T) {
	row := func(name, id, version, file string) batch.Row {
		scalars, err := metrics.Parse([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		task := batch.Task{Job: job.Job{Name: name, ID: id, State: job.Done}}
		return batch.Row{Task: task, Values: []metrics.Scalar{metrics.FromWord("v", version)}, Metrics: scalars}
	}
	results := batch.Results{Rows: []batch.Row{
		row("=a", "123e45", "1.10", `{"v": -0.5, "state": "@x", "=k": "1-2"}`),
		row("b", "abcdef", "1e-05", `{"v": 12345678901234567890, "state": "a,\"b\"", "=k": -Infinity}`),
	}}
	columns, _ := results.Columns()
	const want = `task,v,state,metrics.v,metrics.state,'=k,job,note
'=a,'1.10,done,-0.5,'@x,'1-2,'123e45,
b,1e-05,done,'12345678901234567890,"a,""b""",'-Infinity,abcdef,
`
	if got := resultsCSV(columns, results.Rows); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestResultsOfMixedCodeGetAWarning(t *testing.T) {
	for codes, wantsWarning := range map[string]bool{"old old": false, "old new": true} {
		var results batch.Results
		for code := range strings.FieldsSeq(codes) {
			loss := []metrics.Scalar{metrics.FromWord("loss", "0.5")}
			results.Rows = append(results.Rows, batch.Row{Task: batch.Task{Code: code}, Metrics: loss})
		}
		var stdout, stderr strings.Builder
		term := &Terminal{report: new(report.Report), out: stream{Writer: &stdout}, err: stream{Writer: &stderr}}
		term.Results(&results, results.Rows, true)
		if strings.Contains(stderr.String(), "2 versions of the code") != wantsWarning {
			t.Errorf("%s: got %q", codes, &stderr)
		}
	}
}
