// Lab starts three lab hosts for people: `lab demo` shows fleet at work on them, and `lab shell` opens a shell among
// them. In that shell, its other commands plant processes and faults. `lab installed DEB FOLDER` starts jobs with the
// programs that scripts/dist-check has packaged or installed, and `lab ray PREFIX` runs examples/ray on the Ray that is
// installed there. Run it from the root of the checkout.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/fleet/fleet/test/lab"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(controlUsage)
	}
	visit, ok := map[string]func(lab.T, []*lab.Host){"demo": demo, "shell": shell}[args[0]]
	if len(args) == 3 && args[0] == "installed" {
		ok = true
		visit = func(t lab.T, hosts []*lab.Host) {
			tryDeb(t, hosts, args[1])
			tryClients(t, args[2])
			tryDeploy(t, client{name: "go-install-static"}, hosts[0])
		}
	}
	isRay := len(args) == 2 && args[0] == "ray"
	if !ok && !isRay {
		return sendControl(args)
	}
	if err := lab.Enter(); err != nil {
		return fmt.Errorf("there can be no lab, because %w; `make demo` and `make lab` set one up", err)
	}
	return lab.Attempt(func(t lab.T) {
		if args[0] != "installed" {
			fmt.Println("Building fleet ...")
			lab.Fleet(t)
		}
		if isRay {
			tryRay(t, args[1])
			return
		}
		fmt.Println("Starting gpu1, gpu2 and gpu3 ...")
		visit(t, startHosts(t))
	})
}

func check(t lab.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
