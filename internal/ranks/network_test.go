package ranks

import (
	"strings"
	"testing"
)

func TestWhichAddressesOfTheMasterAreTried(t *testing.T) {
	surveyed := func(lines string) machine { return newMachine(strings.Split("name gpu1;"+lines, ";")) }
	for _, c := range []struct{ what, master, other, want string }{
		{"a shared subnet before the VPN that ssh came by", "ssh 100.64.0.1;address 100.64.0.1/32 tailscale0;address 10.0.0.1/24 eth0",
			"address 100.64.0.2/32 tailscale0;address 10.0.0.2/24 eth0", "10.0.0.1 100.64.0.1"},
		{"of two shared subnets, that of ssh", "ssh 10.1.0.1;address 10.0.0.1/24 ib0;address 10.1.0.1/24 eth0",
			"address 10.0.0.2/24 ib0;address 10.1.0.2/24 eth0", "10.1.0.1 10.0.0.1"},
		{"no tunnel's end and no bridge of Docker", "ssh 127.0.0.1;address 172.18.0.1/16 br-0123456789ab;address 2001:db8::1/64 br0;address 10.0.0.1/24 br0",
			"address 10.9.0.2/24 eth0", "10.0.0.1 2001:db8::1"},
		{"without ip, none that the other has too", "address 172.17.0.1;address 10.0.0.1", "address 172.17.0.1;address 10.0.0.2", "10.0.0.1"},
		{"its name, if it has told of no address", "ssh ;address nonsense", "address 10.0.0.2", "gpu1"},
	} {
		if got := strings.Join(surveyed(c.master).addressesFor([]machine{surveyed(c.other)}), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.what, got, c.want)
		}
	}
}
