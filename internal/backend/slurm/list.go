package slurm

import (
	"context"
	_ "embed"
	"path"
	"strconv"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurmlist"
	"github.com/fleet/fleet/remote"
)

//go:embed list.sh
var listScript string

// Submissions implements backend.Scheduler, with one call of squeue.
func (*Backend) Submissions(ctx context.Context, host hostconn.Host, batch backend.Batch, settled []int) ([]backend.Submission, error) {
	group := batchGroup(batch)
	var skipped []string
	for _, number := range settled {
		skipped = append(skipped, path.Join(group, strconv.Itoa(number)))
	}
	return listSubmissions(ctx, host, group, skipped)
}

// listSubmissions returns those of a group, or with "" all that are not cleaned. skipped are paths to leave out.
func listSubmissions(ctx context.Context, host hostconn.Host, group string, skipped []string) ([]backend.Submission, error) {
	out, err := host.Run(ctx, listCall(host, group, skipped))
	if err != nil {
		return nil, err
	}
	submissions, silence := slurmlist.Parse(string(out), host.Owner)
	if silence != nil {
		return submissions, explainFailure(&remote.ExitError{Script: "squeue", Code: silence.Code, Stderr: silence.Stderr})
	}
	return submissions, nil
}

func listCall(host hostconn.Host, group string, skipped []string) sh.Script {
	return script(host, sh.Script{Name: "squeue", Text: listScript, Vars: []sh.Var{{Name: "group", Value: group}}, Args: skipped})
}
