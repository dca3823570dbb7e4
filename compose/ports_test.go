package compose

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/internal/container"
)

func TestEveryFormOfPortIsPublishedOnAFreeOne(t *testing.T) {
	for _, c := range []struct {
		ports, bind, notebook string
		want                  string
	}{
		{`["7860:7860", 6006, "8080:80/tcp", "9090:80"]`, "", "",
			"[127.0.0.1::7860/tcp 127.0.0.1::6006/tcp 127.0.0.1::80/tcp] 7860:7860,6006:6006,8080:80"},
		{`[{target: 80, published: "8080", host_ip: 0.0.0.0}, {target: 53, protocol: udp}]`, "", "",
			"[127.0.0.1::80/tcp 127.0.0.1::53/udp] 8080:80"},
		{`["9000-9001:80-81"]`, "", "", "[127.0.0.1::80/tcp 127.0.0.1::81/tcp] 9000:80,9001:81"},
		{`["6006:6006", "8888:8888"]`, "", "4440", "[127.0.0.1:4440:8888 127.0.0.1::6006/tcp] 8888:8888,6006:6006"},
		{`["127.0.0.1::1", "[::1]:2:2", "3"]`, "::", "", "[127.0.0.1::1/tcp 127.0.0.1::2/tcp [::]::3/tcp] 1:1,2:2,3:3"},
	} {
		declared, err := parseYAML("ports: " + c.ports)
		if err != nil {
			t.Fatal(err)
		}
		service := mapping()
		pairs := publish(service, declaredPorts(declared), c.bind, c.notebook)
		if got := fmt.Sprint(service.get("ports").texts(), " ", container.PortsLabel(pairs)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.ports, got, c.want)
		}
	}
}
