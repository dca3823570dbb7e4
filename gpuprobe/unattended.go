package gpuprobe

import (
	_ "embed"
	"regexp"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed unattended.sh
	unattendedLibrary string
	//go:embed verdict.awk
	verdictProgram string
)

// glance is "look" without the host's load, which takes time to measure.
const glance = `launching=1
section claims </dev/null
for name in driver cards processes docker; do section "$name" </dev/null & done
! command -v docker >/dev/null || date -u -d "@$(($(date +%s) - 60))" '+before %Y-%m-%dT%H:%M:%S'
wait`

// Unattended returns the sh functions with which a script of fleet's judges and
// claims cards when no client is there. They do not heed options.AllowGPUs.
func Unattended(options Options) sh.Script {
	constants := strings.NewReplacer("@DESKTOP@", strings.Join(desktopPrograms, " "), "@IDLE@", strconv.Itoa(idleMemoryMiB))
	return sh.Script{Text: unattendedLibrary, Vars: []sh.Var{
		{Name: "glance_source", Value: options.script(nil, "glance", glance).Source()},
		{Name: "verdict_source", Value: constants.Replace(verdictProgram)},
		{Name: "monitors", Value: globsToRegexp(options.ignoredContainers())},
		{Name: "look_seconds", Value: strconv.Itoa(max(int(min(options.timeout(), longestLook).Seconds()), 1))},
	}}
}

var globPart = regexp.MustCompile(`(?s)\\.|\[[^\]]+\]|.`)

// globsToRegexp returns an expression for awk that matches what any of globs does.
func globsToRegexp(globs []string) string {
	choices := []string{" "} // no name has a space, and some awks refuse an empty choice
	for _, glob := range globs {
		if glob == "" {
			continue
		}
		choices = append(choices, globPart.ReplaceAllStringFunc(glob, func(part string) string {
			switch {
			case part == "*":
				return ".*"
			case part == "?":
				return "."
			case part[0] == '[' && len(part) > 1:
				return part
			}
			return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
		}))
	}
	return "^(" + strings.Join(choices, "|") + ")$"
}
