package view

import (
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/rollout"
	"github.com/fleet/fleet/internal/timing"
)

// samplesCSV writes a row for each host and run. A host that had no run gets one without times.
func (t *Terminal) samplesCSV(results []hosts.Result[rollout.Outcome], o rollout.Options) {
	t.endProgress()
	rows := [][]string{{"name", "image", "image_id", "host", "run", "status"}}
	for _, phase := range timing.Columns {
		rows[0] = append(rows[0], string(phase)+"_seconds")
	}
	for _, result := range results {
		samples := result.Value.Samples
		if samples == nil {
			samples = []timing.Sample{{}}
		}
		for _, sample := range samples {
			row := []string{asText(o.Name), asText(o.Image), asText(result.Value.ImageID), asText(result.Host), "", string(result.Status)}
			if sample.Run > 0 {
				row[4] = strconv.Itoa(sample.Run)
			}
			if sample.OK {
				row[5] = string(hosts.OK)
			}
			for _, phase := range timing.Columns {
				row = append(row, "")
				if sample.Of(phase) != nil {
					row[len(row)-1] = strconv.FormatFloat(*sample.Of(phase), 'f', 3, 64)
				}
			}

			rows = append(rows, row)
		}
	}
	t.write(t.out, csvText(rows))
}

func csvText(rows [][]string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // a Builder does not fail
	return text.String()
}

const monthName = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?`

var (
	// looksLikeAValue matches what a spreadsheet takes for a formula, a number, a truth value, a date or a time.
	looksLikeAValue = regexp.MustCompile(`(?i)^[\s\pZ]*([=+\-@＝＋－＠]|(` +
		`[$(]?\.?\d[\d:/,e+-]*(\.[\de+-]*){0,2}([%)]| ?[ap]m)?|true|false|` +
		monthName + `[ ./-]?\d+|\d+[ ./-]?` + monthName + `([ ./-]?\d+)?) *$)`)
	// Where the comma is the decimal sign, a semicolon begins a new cell.
	formulaInside = regexp.MustCompile(`;([\s\pZ"]*[=+\-@＝＋－＠])`)
)

// asText keeps a cell text in a spreadsheet.
func asText(text string) string {
	text = formulaInside.ReplaceAllString(printable(text), ";'$1")
	if looksLikeAValue.MatchString(text) {
		return "'" + text
	}
	return text
}
