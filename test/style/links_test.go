package style

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	localLink     = regexp.MustCompile(`\]\(([^):]*)\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnAnchor = regexp.MustCompile(`[^\w -]`)
)

func anchorsOf(page string) (anchors []string) {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsInTheIndex(t *testing.T) {
	index := read(t, "docs/README.md")
	for _, page := range filesWith(t, ".md") {
		if name, isInManual := strings.CutPrefix(page, "docs/"); isInManual && name != "README.md" && !strings.Contains(index, "("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
		for _, link := range localLink.FindAllStringSubmatch(read(t, page), -1) {
			name, anchor, hasAnchor := strings.Cut(link[1], "#")
			target := page
			if name != "" {
				target = path.Join(path.Dir(page), name)
			}
			_, err := fs.Stat(module, target)
			if err != nil || hasAnchor && !slices.Contains(anchorsOf(read(t, target)), anchor) {
				t.Errorf("%s links to %s, which is not there", page, link[1])
			}
		}
	}
}
