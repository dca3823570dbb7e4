package oldlaunch

import (
	"cmp"
	_ "embed"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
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
func Unattended(options gpuprobe.Options) sh.Script {
	if options.IgnoreContainers == nil {
		options.IgnoreContainers = []string{
			"*dcgm*", "*nvidia*exporter*", "*gpu*exporter*", "*node?exporter*", "*cadvisor*", "*netdata*", "*telegraf*",
			"*glances*", "*nvitop*", "*nvtop*", "*gpustat*", "*device-plugin*", "*gpu-feature-discovery*", "*datadog*agent*",
		}
	}
	constants := strings.NewReplacer("@DESKTOP@", strings.Join([]string{
		"X", "Xorg", "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon", "gnome-control-center", "gnome-text-editor",
		"gnome-initial-setup", "mutter", "mutter-x11-frames", "nautilus", "ptyxis", "snapd-desktop-integration",
		"xdg-desktop-portal-gnome", "kwin", "kwin_wayland", "kwin_x11", "plasmashell", "sddm-greeter", "cinnamon", "xfwm4",
		"sway", "Hyprland", "cosmic-comp", "firefox",
	}, " "), "@IDLE@", strconv.Itoa(1024))
	return sh.Script{Text: unattendedLibrary, Vars: []sh.Var{
		{Name: "glance_source", Value: probeScript(options, glance).Source()},
		{Name: "verdict_source", Value: constants.Replace(verdictProgram)},
		{Name: "monitors", Value: globsToRegexp(options.IgnoreContainers)},
		{Name: "look_seconds", Value: strconv.Itoa(max(int(min(cmp.Or(options.Timeout, 10*time.Second), longestLook).Seconds()), 1))},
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
