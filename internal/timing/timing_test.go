package timing

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStatistics(t *testing.T) {
	var twenty Series
	for i := range 20 {
		twenty = append(twenty, float64(i+1))
	}
	got := fmt.Sprint(*twenty.Median(), *twenty.Percentile(95), *twenty.Percentile(0), *twenty[:3].Median(), *twenty[:3].Percentile(95))
	if got != "10.5 19 1 2 3" || math.Abs(*twenty.Deviation()-math.Sqrt(35)) > 1e-9 {
		t.Errorf("got %s and a deviation of %v", got, *twenty.Deviation())
	}
	if twenty[:0].Median() != nil || twenty[:0].Percentile(95) != nil || twenty[:1].Deviation() != nil {
		t.Error("too few figures have a statistic")
	}
}

func TestStragglers(t *testing.T) {
	for _, c := range []struct {
		starts []float64
		want   string
	}{
		{[]float64{1, 3}, "[{h1 start 3 1}]"},
		{[]float64{1, 4, 1, 1, 9}, "[{h4 start 9 1} {h1 start 4 1}]"},
		{[]float64{0.1, 0.5, 0.1}, "[]"},
		{[]float64{60, 70, 61}, "[]"},
		{[]float64{9}, "[]"},
	} {
		var hosts []Host
		for i, start := range c.starts {
			hosts = append(hosts, Host{fmt.Sprint("h", i), []Sample{{OK: true, Seconds: Seconds{Start: &start}}}})
		}
		if got := fmt.Sprint(Stragglers(hosts)); got != c.want {
			t.Errorf("%v: got %s, want %s", c.starts, got, c.want)
		}
	}
}

// The file stands for what users have saved, and is never to be changed.
func TestSchema1StaysReadable(t *testing.T) {
	hosts, err := Read("testdata/schema1.json")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(Values("ready", hosts...), Values(Total, hosts...), *hosts[0].Typical().Image,
		*hosts[1].Typical().Image); got != "[2 4] [3.5 7] 1.5 9" {
		t.Errorf("got %s", got)
	}
}

func TestOtherFilesAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "not the JSON of a rollout",
		"name,image\n":                       "not the JSON of a rollout",
		"{}":                                 "names no schema",
		`{"schema":2,"hosts":{}}`:            "a later fleet",
		`{"schema":1,"hosts":[{"gpus":[]}]}`: "no times",
		`{"schema":1,"hosts":[{"samples":[{"ok":true,"seconds":{"stop":-1}}]}]}`: "negative",
	} {
		file := filepath.Join(t.TempDir(), "before.json")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
