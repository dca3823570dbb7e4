package container

import (
	"fmt"
	"testing"
)

func TestPortsOfAContainer(t *testing.T) {
	bound := func(port string) []binding { return []binding{{HostIP: "0.0.0.0", HostPort: port}} }
	for name, test := range map[string]struct {
		container         Container
		declared, exposed string
	}{
		"a notebook with a port of its own": {
			Container{
				Labels:    Labels{Port: "4440", Ports: "6006:80"},
				Published: map[string][]binding{"80/tcp": bound("32768"), "8888/tcp": bound("4440")},
			},
			"[{{6006 80} 80 127.0.0.1 32768} {{4440 8888} 8888 127.0.0.1 4440}]",
			"[{{80 80} 80 127.0.0.1 32768} {{8888 8888} 8888 127.0.0.1 4440}]",
		},
		"a notebook on the host's network": {Container{Labels: Labels{Port: "8890"}}, "[{{8890 8888} 8890 127.0.0.1 8890}]", "[]"},
		"unpublished":                      {Container{Labels: Labels{Ports: "7860:7860"}}, "[{{7860 7860} 7860 127.0.0.1 0}]", "[]"},
		"an image's EXPOSE": {
			Container{Published: map[string][]binding{"8000/tcp": nil, "53/udp": nil}}, "[]", "[{{8000 8000} 8000 127.0.0.1 0}]",
		},
	} {
		if got := fmt.Sprint(test.container.DeclaredPorts()); got != test.declared {
			t.Errorf("%s: declares %s, want %s", name, got, test.declared)
		}
		if got := fmt.Sprint(test.container.ExposedPorts()); got != test.exposed {
			t.Errorf("%s: exposes %s, want %s", name, got, test.exposed)
		}
	}
}
