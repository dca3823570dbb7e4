package view

import (
	"strings"

	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/tree"
)

// maxListed is how many paths of an upload are shown one by one without -v.
const maxListed = 40

// WouldUpload shows what a dry run would send, and what stays here.
func (t *Terminal) WouldUpload(upload tree.Listing) {
	listed := report.NewUpload(upload)
	var total int64
	for _, file := range upload.Files {
		total += file.Bytes
	}
	t.report.Upload = listed
	if t.JSON {
		return
	}

	t.Note("would upload %s (%s)", Count(len(listed.Files), "file"), byteSize(total))
	for _, group := range groupFiles(listed.Files, !t.Verbose && len(listed.Files) > maxListed) {
		if group.files == 1 {
			t.Note("  %s", group.first)
		} else {
			t.Note("  %s/ (%s, %s; -v lists them)", group.folder, Count(group.files, "file"), byteSize(group.bytes))
		}
	}
	if len(listed.LeftOut) > 0 {
		t.Note("would leave here, unless .fleetignore has a line !PATH:")
	}
	for i, left := range listed.LeftOut {
		if i == maxListed && !t.Verbose {
			t.Note("  and %d more; -v lists them", len(listed.LeftOut)-i)
			break
		}
		t.Note("  %s (%s)", left.Path, left.Reason)
	}
}

type fileGroup struct {
	folder, first string
	files         int
	bytes         int64
}

// groupFiles gives each of the sorted files a group of its own, or with fold each top folder.
func groupFiles(files []report.UploadedFile, fold bool) []fileGroup {
	var groups []fileGroup
	for _, file := range files {
		folder, _, _ := strings.Cut(file.Path, "/")
		if !fold || len(groups) == 0 || groups[len(groups)-1].folder != folder {
			groups = append(groups, fileGroup{folder: folder, first: file.Path})
		}
		last := &groups[len(groups)-1]
		last.files++
		last.bytes += file.Bytes
	}
	return groups
}
