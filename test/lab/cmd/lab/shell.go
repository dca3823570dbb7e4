package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fleet/fleet/test/lab"
)

const banner = `
You are alice, on a laptop that reaches gpu1, gpu2 and gpu3. It all goes when you exit.

  cd train && fleet on machines availability
  ssh gpu1 nvidia-smi -L
  sudo -iu bob                  be bob; the password is %s
  lab process gpu2 0 bob        put a process of bob's on a card
  lab fault gpu2 hang           break a driver; "lab" alone lists the rest

`

func shell(t lab.T, hosts []*lab.Host) {
	bin := filepath.Dir(lab.Fleet(t))
	self, err := os.ReadFile("/proc/self/exe")
	check(t, err)
	check(t, os.WriteFile(bin+"/lab", self, 0o755))
	check(t, serveControl(hosts))
	for _, login := range []string{"alice", "bob", "carol"} {
		profile := fmt.Sprintf("export PATH=%s:/usr/bin:/bin TMPDIR=%s\nPS1='\\u@\\h:\\w\\$ '\ncd %s\n", bin, os.TempDir(),
			copyExamples(t, login))
		check(t, os.WriteFile(lab.Home(login)+"/.bash_profile", []byte(profile), 0o644))
	}
	fmt.Printf(banner, lab.Password)
	// On a terminal of its own, the shell has job control, and Ctrl-C does not reach the lab.
	err = attach(lab.Command("alice", "script", "--quiet", "--command", "exec bash --login", "/dev/null")).Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(t, err)
	}
}
