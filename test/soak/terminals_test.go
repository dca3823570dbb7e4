//go:build linux

package soak_test

func (p *planner) runOnTerminal(c *command) {
	c.hosts = p.someOf(dockerHosts, pick(p, 1, 2))
	if p.oneIn(3) {
		p.run(c, "run", "-t", "--image", "lab/base", "--volume", witnessVolume)
		c.launch.container = true
	} else {
		p.run(c, "run", "-t")
	}
	c.onTerminal = c.endless
}

// A shell's code follows the edits, so it has no code file to check.
func (p *planner) shell(c *command) {
	c.hosts = p.someOf(hostNames, pick(p, 1, 2))
	l := p.launch(c, "shell", "-")
	c.args = append([]string{"shell"}, l.commandLine(".")...)
	c.onTerminal, c.endless = true, true
}

// enter goes into whichever job is there, and is killed in it. That must end no job.
func (p *planner) enter(c *command) {
	c.hosts = p.someOf(hostNames, 1)
	c.args = pick(p, []string{"attach", "shell"}, []string{"attach", "run"}, []string{"shell", "run", "--", "sleep", forever})
	c.onTerminal, c.endless = true, true
}
