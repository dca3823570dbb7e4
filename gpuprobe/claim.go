package gpuprobe

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hostdir"
)

// parseClaims returns the live claims, or why they cannot all be known.
func parseClaims(s section) (claims []hostdir.Claim, trouble string) {
	if !s.whole {
		return nil, "the claims in /var/tmp/fleet were not read in time"
	}
	if !slices.Contains(s.lines, "ok") {
		return nil, "claims cannot be read: " + strings.Join(s.lines, "; ")
	}
	var files [][]string
	for _, line := range s.lines {
		if line == "claim" {
			files = append(files, nil)
		}
		if text, inside := strings.CutPrefix(line, " "); inside && len(files) > 0 {
			files[len(files)-1] = append(files[len(files)-1], text)
		}
	}
	for _, lines := range files {
		claim, understood := hostdir.ParseClaim(lines)
		claims = append(claims, claim)
		if !understood {
			trouble = "a claim in /var/tmp/fleet is in a form that this fleet does not know"
		}
	}
	return claims, trouble
}
