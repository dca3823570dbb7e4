package spool

import (
	"path"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
)

// NewsVersion is the version of the News that this fleet writes.
const NewsVersion = 1

// News has a spool's host tell of the batch's end. The zero value takes that back.
type News struct {
	Version int `json:"version"`
	job.BatchNews
	// Spools are all of the batch, in the same order on each host.
	Spools []NewsSpool `json:"spools,omitempty"`
}

// A NewsSpool is one whose tasks count. Place is its NewsDir.
type NewsSpool struct {
	ID    string      `json:"id"`
	Place route.Place `json:"place"`
}

// NewsDir returns the folder that marks what has been told. No other spool has that path, on any host.
func NewsDir(dir, id string) string { return path.Join(dir, "news-"+id) }
