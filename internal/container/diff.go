package container

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// WorthKeeping picks from the output of docker diff, which lists the folders above each change too.
// madeByEngine are the working folder and the mount points.
func WorthKeeping(diff string, madeByEngine []string) []string {
	var changed []string
	folders := map[string]bool{}
	for line := range strings.SplitSeq(diff, "\n") {
		kind, name, _ := strings.Cut(line, " ")
		folders[path.Dir(name)] = true
		if kind == "A" || kind == "C" {
			changed = append(changed, name)
		}
	}
	changed = slices.DeleteFunc(changed, func(name string) bool {
		isHome := path.Dir(name) == "/home" || name == "/root"
		return folders[name] || isHome || slices.Contains(madeByEngine, name) || scratchPaths.MatchString(name)
	})
	slices.Sort(changed)
	return changed
}

// scratchPaths match what package managers, the NVIDIA runtime and programs' scratch work write.
var scratchPaths = regexp.MustCompile(`^/(bin|dev|etc|lib|lib64|proc|run|sbin|sys|tmp)(/|$)` +
	`|^/usr(/local)?/(bin|etc|include|lib|lib64|libexec|nvidia|sbin|share|cuda[^/]*)(/|$)` +
	`|^/var/(cache|lib|lock|log|run|spool|tmp)(/|$)` +
	`|^(/root|/home/[^/]+)?/\.` +
	`|/(__pycache__|site-packages|\.cache|\.ipynb_checkpoints|\.[a-z]+_cache)(/|$)`)
