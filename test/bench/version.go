package main

import "os/exec"

func init() { register("version", 70, measureVersion) }

func measureVersion(b *bench) {
	const work = "`fleet version`"
	times := b.race(work, 101,
		contender{name: "fleet", command: func() *exec.Cmd { return command("fleet", "version") }, check: expectCount("linux/", 1)},
		contender{name: "`ssh -G`", command: func() *exec.Cmd {
			return command("ssh", "-G", "gpu1")
		}, check: expectCount("\nhostname gpu1\n", 1)},
	)
	b.atMost(work, times[0], times[1], 1)
}
