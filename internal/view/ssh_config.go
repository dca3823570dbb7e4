package view

import "github.com/fleet/fleet/internal/report"

// SSHConfig shows a job's block for an ssh config. Its text is fleet's own and the user's, with no control character.
func (t *Terminal) SSHConfig(alias, block string) {
	t.report.SSHConfig = &report.SSHConfig{Alias: alias, Text: block}
	if t.JSON {
		return
	}
	t.write(t.out, block)
	if t.out.isTTY {
		t.Note("add this to ~/.ssh/config, and then: ssh %s", alias)
	}
}
