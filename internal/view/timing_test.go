package view

import "testing"

func TestCSVTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+x": "'+x", "-x": "'-x", "@x": "'@x", "\t=x": "' =x", "007": "'007", "1e5": "'1e5", "12:30": "'12:30", "1.10": "'1.10",
		"TRUE": "'TRUE", "mar1": "'mar1", "3-dec": "'3-dec", ".5": "'.5", "1.2.26": "'1.2.26", "5%": "'5%", "a;=1": "a;'=1",
		"＝1": "'＝1", "mars1": "mars1",
		"gpu1": "gpu1", "10.0.0.7": "10.0.0.7", "bench:1": "bench:1", "": "",
	} {
		if got := asText(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
