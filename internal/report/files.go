package report

import (
	"path/filepath"

	"github.com/fleet/fleet/internal/filecopy"
	"github.com/fleet/fleet/internal/results"
	"github.com/fleet/fleet/internal/starter"
	"github.com/fleet/fleet/internal/tree"
)

// Cleaned is what a clean removed from a host.
type Cleaned struct {
	Jobs
	UploadsRemoved int `json:"uploads_removed"`
	ResultsRemoved int `json:"results_removed"`
	Unfetched      int `json:"unfetched"`

	EnvironmentsRemoved int `json:"environments_removed"`
}

// NewCleaned returns the JSON form of its input.
func NewCleaned(c results.Cleaned) Cleaned {
	return Cleaned{NewJobs(c.Jobs), c.Uploads, c.Results, len(c.Unfetched), c.Environments}
}

// Fetched is what a fetch brought from a host.
type Fetched struct {
	Dir            string `json:"dir"`
	FilesFetched   int    `json:"files_fetched"`
	FilesUnchanged int    `json:"files_unchanged"`
	Logs           int    `json:"logs"`
	BytesFetched   int64  `json:"bytes_fetched"`
}

// NewFetched returns the JSON form of its input.
func NewFetched(f results.Fetched) Fetched {
	return Fetched{f.Dir, f.Files, f.Unchanged, f.Logs, f.Bytes}
}

// Copied is what a put or a get copied for a host.
type Copied struct {
	Path      *string `json:"path"`
	Files     int     `json:"files"`
	Bytes     int64   `json:"bytes"`
	Unchanged int     `json:"unchanged"`
}

// NewCopied returns the JSON form of its input.
func NewCopied(c filecopy.Copied) Copied {
	return Copied{orNull(c.Path), c.Files, c.Bytes, c.Unchanged}
}

// Upload is what a dry run would send.
type Upload struct {
	Files   []UploadedFile `json:"files"`
	LeftOut []LeftOutFile  `json:"left_out"`
}

// UploadedFile is a file of an Upload.
type UploadedFile struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// LeftOutFile is a file that an Upload leaves out.
type LeftOutFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// NewUpload returns the JSON form of its input.
func NewUpload(listing tree.Listing) *Upload {
	upload := &Upload{Files: []UploadedFile{}, LeftOut: []LeftOutFile{}}
	for _, file := range listing.Files {
		upload.Files = append(upload.Files, UploadedFile(file))
	}
	for _, left := range listing.LeftOut {
		upload.LeftOut = append(upload.LeftOut, LeftOutFile{left.Path, string(left.Reason)})
	}
	return upload
}

// ProjectFiles is what 'init' wrote.
type ProjectFiles struct {
	Files []ProjectFile `json:"files"`
}

// ProjectFile is a file that 'init' wrote or kept.
type ProjectFile struct {
	Path    string `json:"path"`
	Written bool   `json:"written"`
}

// NewProjectFiles returns the JSON form of its input.
func NewProjectFiles(files []starter.File) ProjectFiles {
	out := ProjectFiles{Files: []ProjectFile{}}
	for _, file := range files {
		out.Files = append(out.Files, ProjectFile{filepath.ToSlash(file.Path), !file.Kept})
	}
	return out
}
