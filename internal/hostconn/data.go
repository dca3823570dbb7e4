package hostconn

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// dataScript prints the first folder that is missing. One that is mounted on demand appears only once it is entered.
const dataScript = `for dir; do (cd "$dir") 2>/dev/null || { printf '%s\n' "$dir"; exit; }; done`

// dataTimeout is for a file server that has hung.
const dataTimeout = 30 * time.Second

// LocateData returns data with the paths that it has on this host.
func (h Host) LocateData(ctx context.Context, data job.Data) (job.Data, error) {
	if !slices.ContainsFunc(data, func(folder job.DataFolder) bool { return strings.HasPrefix(folder.Path, "~") }) {
		return data, nil
	}
	variables, err := h.Variables(ctx, []string{"HOME"}, "")
	return data.WithHome(variables["HOME"]), err
}

// MissingData returns the path of the first folder that the login cannot enter, or "".
func (h Host) MissingData(ctx context.Context, data job.Data) (string, error) {
	data, err := h.LocateData(ctx, data)
	if err != nil || len(data) == 0 {
		return "", err
	}
	script := sh.Script{Name: "looking for the folders of [data]", Text: dataScript, Timeout: dataTimeout}
	for _, folder := range data {
		script.Args = append(script.Args, folder.Path)
	}
	out, err := h.Run(ctx, script)
	return strings.TrimSuffix(string(out), "\n"), err
}
