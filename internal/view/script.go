package view

// Script writes a script for the user's shell, or with JSON the whole document.
func (t *Terminal) Script(text string) {
	if t.JSON {
		t.JSON = false
		text = string(encode(struct {
			document
			Script string `json:"script"`
		}{document{Schema: schema, Warnings: []string{}, Hosts: []hostJSON{}}, text})) + "\n"
	}
	t.write(t.out, text)
}
