package hosts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/internal/typo"
	"github.com/fleet/fleet/remote"
)

// An Info is what the configuration says of a host.
type Info struct {
	Address   remote.Address // zero for this machine
	Groups    []string
	AllowGPUs []int
}

// Describe tells where each host would be reached. It does not connect.
func (p *Pool) Describe(ctx context.Context) []Result[Info] {
	groups := p.Config.HostGroups().Of(p.Names())
	return Collect(ctx, p, func(_ int, h *Host) (info Info, err error) {
		info = Info{Groups: groups[h.Target.Name], AllowGPUs: h.Config.AllowGPUs}
		if !h.Target.IsLocal() {
			info.Address, err = p.Dialer.Resolve(ctx, h.Target)
		}
		return info, err
	})
}

// CheckNames returns a usage error if a word in sets is no host and looks like a mistyped group.
func (p *Pool) CheckNames(ctx context.Context, sets []string) error {
	groups := p.Config.GroupNames()
	words := hostset.Split(strings.Join(sets, ","))
	for _, word := range words {
		if len(groups) == 0 || slices.Contains(groups, word) || strings.ContainsAny(word, "@:.[") {
			continue
		}
		nearest, isTypo := typo.Nearest(word, groups)
		suspect := isTypo || len(words) == 1 && !strings.ContainsFunc(word, unicode.IsDigit)
		if !suspect || p.Config.HostGroups().Of([]string{word})[word] != nil || p.Dialer.Exists(ctx, remote.Target{Name: word, Host: word}) {
			continue
		}
		unknown := fmt.Errorf("%q is neither a group nor a host that can be found", word)
		if isTypo {
			return hint.Usage(unknown, "did you mean the group %s?", nearest)
		}
		return hint.Usage(unknown, "the groups are: %s", strings.Join(groups, ", "))
	}
	return nil
}
