package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/fleet/fleet/test/lab"
)

// tryDeb runs the demo with the fleet of a .deb. The client is a host of its own, because
// a host's root can be written to without a trace on the machine.
func tryDeb(t lab.T, hosts []*lab.Host, deb string) {
	booted, err := lab.Boot(lab.HostSpec{Name: "desk"})
	check(t, err)
	desk := booted[0]
	give := func(from, to string) {
		content, err := os.ReadFile(from)
		check(t, err)
		check(t, os.WriteFile(desk.Path(to), content, 0o700))
	}
	give(deb, "/tmp/fleet.deb")
	give(lab.Home("alice")+"/.ssh/id_ed25519", "/home/alice/.ssh/id_ed25519")
	give(lab.Home("alice")+"/.ssh/known_hosts", "/home/alice/.ssh/known_hosts")
	check(t, os.CopyFS(desk.Path("/home/alice/train"), os.DirFS("examples/train")))
	desk.Run(t, "root", "chown -R alice: /home/alice")
	// The machine's overrides name groups that a host does not have.
	check(t, os.RemoveAll(desk.Path("/var/lib/dpkg/statoverride")))
	// Slim images tell dpkg to leave out man pages and docs.
	fmt.Println(desk.Run(t, "root", `dpkg --path-include='/*' --install /tmp/fleet.deb && dpkg --verify fleet`))

	for _, line := range append([]string{"fleet version"}, demoLines...) {
		output := desk.Run(t, "alice", "cd /home/alice/train && /usr/bin/"+line)
		fmt.Printf("\nalice@desk:~/train$ %s\n%s\n", line, output)
	}
	for _, host := range hosts {
		ran := strings.Fields(host.Run(t, "root", "docker ps --all --quiet --filter name=alice_train_fit"))
		if len(ran) != 2 {
			t.Fatalf("the .deb's fleet left %d containers on %s, and not 2", len(ran), host.Name)
		}
	}
	desk.Run(t, "alice", "cd /home/alice/train && /usr/bin/fleet clean")
	desk.Run(t, "root", "dpkg --purge fleet && test ! -e /usr/bin/fleet && test ! -e /usr/share/doc/fleet")
}
