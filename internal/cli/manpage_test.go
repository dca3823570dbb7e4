package cli

import (
	"strings"
	"testing"
)

func TestManPageHasEveryCommandAndFlag(t *testing.T) {
	a := newApp()
	page := strings.ReplaceAll(ManPage("v1.2.3", "2026-01-02"), `\-`, "-")
	wanted := []string{"fleet v1.2.3", ".SS fleet [on SET] keys rotate\n"}
	for _, name := range commandNames(a.commands()) {
		wanted = append(wanted, ".SS fleet [on SET] "+name)
	}
	for _, name := range longNames(append(flagsOf(a.commands()), a.commonFlags()...)) {
		wanted = append(wanted, " --"+name)
	}
	for _, text := range wanted {
		if !strings.Contains(page, text) {
			t.Errorf("the man page lacks %q", text)
		}
	}
}

func TestHelpTextIsNeverReadAsRoff(t *testing.T) {
	var page roff
	page.prose(".env goes up\n'local' is here\n\nExample:\n  grep -e '\\d' ~/log")
	want := `\&.env goes up
\(aqlocal\(aq is here
.PP
Example:
.nf
  grep \-e \(aq\ed\(aq \(ti/log
.fi
`
	if page.String() != want {
		t.Errorf("got\n%swant\n%s", &page, want)
	}
}
