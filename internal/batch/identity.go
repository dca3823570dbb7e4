package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/transfer"
)

// folderName makes of name one part of a path that every system takes. Different names stay different.
func folderName(name string) string {
	const longest = 150
	safe := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
	safe = strings.Trim(strings.ToValidUTF8(safe[:min(len(safe), longest)], ""), ". ")
	if safe != name || safe == "" {
		return safe + "_" + digest(name)[:6]
	}
	return safe
}

func digest(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// identify returns what tells the task from every other, and from itself after
// a change. When and where it runs, and how long it may, are no part of that.
func (f *File) identify(r *taskDef, round int) string {
	return digest(strconv.Itoa(round), r.name, r.command, digest(r.flags...), r.workdir, digest(r.env...), digest(r.volumes...),
		r.outputs, r.inputsDigest, f.setup(), strconv.Itoa(f.request.Count), f.Service, f.Image, f.Build, describeSpec(f.Spec))
}

// describeSpec spells out the keys, so that one that a later fleet adds changes no task.
func describeSpec(s docker.Spec) string {
	words := slices.Concat(s.Ports, s.Ulimits, s.DockerArgs, []string{s.Network, s.ShmSize, s.User})
	return digest(append(words, strconv.FormatBool(s.Privileged), strconv.FormatBool(s.Init))...)
}

func digestFiles(files []transfer.File) string {
	parts := make([]string, 0, 2*len(files))
	for _, f := range files {
		parts = append(parts, f.Path, f.Digest())
	}
	return digest(parts...)
}
