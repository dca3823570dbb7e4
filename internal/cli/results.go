package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
)

func (a *app) resultsCommand() command {
	var (
		sortKey string
		asCSV   bool
	)
	return command{
		name: "results", arguments: "BATCH", summary: "compare the tasks of a batch",
		description: `Shows a row for each task: its values, its state, and the scalars in its
$FLEET_OUT/metrics.json. Metrics that are not fetched yet are read on the hosts.
BATCH is a batch's name or file. It can also be a folder such as results/sweep,
and then no host is asked.

Examples:
  fleet on machines results sweep --sort loss
  fleet on machines results sweep.toml --sort -val.accuracy
  fleet results results/sweep --csv > sweep.csv`,
		flags: []cli.Flag{
			textFlag("sort", "", "sort by `KEY`, smallest first; -KEY puts the largest first", &sortKey),
			boolFlag("csv", "", "print CSV", &asCSV),
		},
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			if err := a.checkOneFormat(asCSV); err != nil {
				return err
			}
			results, err := a.readResults(ctx, args[0])
			if results == nil {
				return err
			}
			rows, sortErr := a.sortRows(results, sortKey)
			if sortErr != nil {
				return sortErr
			}
			a.term.Results(results, rows, asCSV)
			return err
		},
	}
}

func (a *app) checkOneFormat(asCSV bool) error {
	if asCSV && a.term.JSON {
		return hint.Usage(errors.New("--csv and --json both say what to print"), "leave one of them out")
	}
	return nil
}

func (a *app) sortRows(results *batch.Results, key string) ([]batch.Row, error) {
	if key == "" {
		return results.Rows, nil
	}
	rows, err := results.SortedBy(key)
	if err != nil && !slices.ContainsFunc(results.Rows, func(row batch.Row) bool { return len(row.Metrics) > 0 }) {
		a.term.Warn("no task has written $FLEET_OUT/metrics.json yet, so the rows are not sorted")
		return results.Rows, nil
	}
	return rows, err
}

// readResults may return results with an error, if only some are known.
func (a *app) readResults(ctx context.Context, name string) (results *batch.Results, err error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	path := batch.FindFile(cfg.Root, name)
	if info, err := os.Stat(name); err == nil && !info.IsDir() && path == "" {
		path = name
	}
	if path == "" {
		return resultsAtHome(cfg.Root, name)
	}
	file, err := batch.Read(path)
	if err != nil {
		return nil, hint.With(err, "%s; 'fleet results results/BATCH' shows what was fetched, and needs no file", hint.Of(err))
	}
	a.fallBackOn(batch.KnownHosts(cfg.Root, file.Name))
	err = a.withPool(ctx, func(pool *hosts.Pool) error {
		results, err = batch.ReadResults(ctx, pool, file, batch.Options{})
		return err
	})
	return results, err
}

func resultsAtHome(root, name string) (*batch.Results, error) {
	for _, dir := range []string{name, batch.ResultsDir(root, name)} {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		if results := batch.ResultsIn(dir); len(results.Rows) > 0 {
			return results, nil
		}
	}
	return nil, hint.Usage(fmt.Errorf("%s is no batch of this project, and no folder with the results of one", name),
		"name the batch's file, as in: fleet results sweep.toml")
}
