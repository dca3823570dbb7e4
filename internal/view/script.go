package view

// Script writes a script for the user's shell, unless the result is JSON.
func (t *Terminal) Script(text string) {
	t.report.Script = text
	if !t.JSON {
		t.write(t.out, text)
	}
}
