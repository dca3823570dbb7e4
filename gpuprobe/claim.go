package gpuprobe

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hostdir"
)

// parseClaims returns the live claims, or why they cannot all be known.
func parseClaims(s section) (claims []hostdir.Claim, trouble string) {
	switch {
	case !s.whole:
		return nil, "the claims in /var/tmp/fleet were not read in time"
	case slices.Contains(s.lines, "unshared"):
		return nil, hostdir.Unshared + ": " + hostdir.CureForUnshared
	case slices.Contains(s.lines, "moved"):
		return nil, "the host's shared folder has changed since this began to wait: stop it and start it again"
	case !slices.Contains(s.lines, "ok"):
		return nil, "claims cannot be read: " + strings.Join(s.lines, "; ")
	}
	type file struct {
		lines        []string
		isSupervised bool
	}
	var files []*file
	for _, line := range s.lines {
		if line == "claim" || line == "claim supervised" {
			files = append(files, &file{isSupervised: line != "claim"})
		}
		if text, inside := strings.CutPrefix(line, " "); inside && len(files) > 0 {
			last := files[len(files)-1]
			last.lines = append(last.lines, text)
		}
	}
	for _, f := range files {
		claim, understood := hostdir.ParseClaim(f.lines)
		claim.IsUnsupervised = !f.isSupervised
		claims = append(claims, claim)
		if !understood {
			trouble = "a claim in /var/tmp/fleet is in a form that this fleet does not know"
		}
	}
	return hostdir.WithoutCopies(claims), trouble
}
