package hosts

import (
	"fmt"
	"strings"
)

// FileNames returns a file name for each host, different even on a disk that ignores case.
func (p *Pool) FileNames() []string {
	names, taken := make([]string, len(p.Hosts)), map[string]bool{}
	for i, h := range p.Hosts {
		names[i] = FileName(h.Target.Name)
		for n := 2; taken[strings.ToLower(names[i])]; n++ {
			names[i] = fmt.Sprint(FileName(h.Target.Name), "~", n)
		}
		taken[strings.ToLower(names[i])] = true
	}
	return names
}

// FileName makes one part of a path, on any system, of a name that a host may have chosen.
func FileName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < ' ' || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
	if strings.Trim(name, ".") == "" {
		return "_" + name
	}
	return name
}
