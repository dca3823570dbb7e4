package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/results"
)

// FetchOptions say what Fetch brings home.
type FetchOptions = results.FetchOptions

// Fetched tells what came from one host.
type Fetched = results.Fetched

// CleanOptions say what Clean removes.
type CleanOptions = results.CleanOptions

// Cleaned tells what was removed from a host.
type Cleaned = results.Cleaned

// Fetch copies what the project's jobs wrote, and their logs, to a folder for each host.
// It replaces only local files that are as an earlier Fetch left them.
func (f *Fleet) Fetch(ctx context.Context, options FetchOptions) []Result[Fetched] {
	return results.Fetch(ctx, f.pool, options)
}

// Clean removes this project's ended jobs, dangling images and the uploaded files
// that no job uses. Without Force nothing is lost: it fetches the jobs' logs first.
func (f *Fleet) Clean(ctx context.Context, options CleanOptions) []Result[Cleaned] {
	return results.Clean(ctx, f.pool, options)
}
