package web

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A gauge is one metric's name and meaning.
type gauge struct{ name, help string }

// labels are as Prometheus writes them between braces.
type labels string

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (l labels) with(name, value string) labels {
	label := labels(name + `="` + labelEscapes.Replace(strings.ToValidUTF8(value, "?")) + `"`)
	if l == "" {
		return label
	}
	return l + "," + label
}

// An exposition gathers samples in any order, and writes them in Prometheus's text format.
type exposition struct {
	gauges  []gauge
	samples map[gauge][]sample
}

type sample struct {
	labels labels
	value  float64
}

func (e *exposition) add(g gauge, l labels, value float64) {
	if e.samples == nil {
		e.samples = map[gauge][]sample{}
	}
	if e.samples[g] == nil {
		e.gauges = append(e.gauges, g)
	}
	e.samples[g] = append(e.samples[g], sample{l, value})
}

// text has one line for each series, whatever a host has told twice.
func (e *exposition) text() []byte {
	var out bytes.Buffer
	for _, g := range e.gauges {
		fmt.Fprintf(&out, "# HELP %s %s\n# TYPE %[1]s gauge\n", g.name, g.help)
		samples := e.samples[g]
		slices.SortStableFunc(samples, func(a, b sample) int { return strings.Compare(string(a.labels), string(b.labels)) })
		for _, s := range slices.CompactFunc(samples, func(a, b sample) bool { return a.labels == b.labels }) {
			fmt.Fprintf(&out, "%s{%s} %s\n", g.name, s.labels, strconv.FormatFloat(s.value, 'f', -1, 64))
		}
	}
	return out.Bytes()
}
