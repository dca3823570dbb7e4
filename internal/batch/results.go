package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/metrics"
	"github.com/fleet/fleet/internal/records"
)

// Results are a batch's tasks with what they have measured.
type Results struct {
	Name  string
	Rows  []Row
	Hosts []hosts.Result[struct{}] // empty if none had to be asked
}

// A Row is one task's.
type Row struct {
	Task
	Values, Metrics []metrics.Scalar
	// Problem says why its metrics.json cannot be shown, or is "".
	Problem string
}

func (r *Row) setValues(values []job.Value) {
	for _, value := range values {
		r.Values = append(r.Values, metrics.FromWord(value.Name, string(value.Value)))
	}
}

func (r *Row) setMetrics(scalars []metrics.Scalar, err error) {
	r.Metrics = scalars
	if err != nil {
		r.Problem = metrics.FileName + " " + err.Error()
	}
}

// ReadResults returns a row for each task of the file, and for each other whose results are home.
// It asks the hosts only if some task is not done and home, and changes nothing.
func ReadResults(ctx context.Context, pool *hosts.Pool, file *File, options Options) (*Results, error) {
	if file.submission != nil {
		return nil, hint.Usage(errors.New("the tasks of a dpdispatcher submission have no metrics"), "--status of 'fleet batch' lists them")
	}
	options.Status = true
	b := &batch{Options: options.withDefaults(pool), pool: pool, file: file, ids: map[string]bool{}}
	if err := b.chooseDispatcher(); err != nil {
		return nil, err
	}
	defer b.dispatcher.close(ctx)
	if err := b.readProject(); err != nil {
		return nil, err
	}
	atHome := ResultsIn(string(b.home))
	if b.isAllHome() {
		return &Results{Name: file.Name, Rows: b.merge(make([]Task, len(b.taskDefs)), atHome.Rows)}, nil
	}
	err := b.run(ctx)
	if hint.IsUsage(err) {
		return nil, err
	}
	outcome, err := b.outcome(err)
	results := &Results{Name: file.Name, Rows: b.merge(outcome.Tasks, atHome.Rows), Hosts: outcome.Hosts}
	b.readMetricsOnHosts(ctx, results)
	return results, err
}

func (b *batch) isAllHome() bool {
	plan, _ := b.home.planLocation() // asking the hosts reports a failure
	if plan == nil || b.file.EachRemote != "" {
		return false
	}
	return !slices.ContainsFunc(b.taskDefs, func(r *taskDef) bool {
		t := task{id: b.file.identify(r, plan.Round), home: b.home.receipt(r.folder)}
		return !t.isDoneAtHome()
	})
}

// merge returns the rows of the file's tasks, which stand as statuses say, and then the other rows of atHome.
func (b *batch) merge(statuses []Task, atHome []Row) (rows []Row) {
	byFolder := map[string]Row{}
	for _, row := range atHome {
		byFolder[row.Results] = row
	}
	for i, status := range statuses {
		definition := b.taskDefs[i]
		folder := b.home.path(definition.folder)
		row, isHome := byFolder[folder]
		delete(byFolder, folder)
		// No host has a task whose definition was edited since it ran. Its results are still the latest of that name.
		hostsKnowBetter := status.Host != "" && status.Note != notSubmitted && status.ID != row.ID
		if !isHome || hostsKnowBetter {
			row = Row{Task: status}
		}
		row.Name = definition.name
		if row.Values == nil {
			row.setValues(definition.values)
		}
		rows = append(rows, row)
	}
	for _, row := range atHome {
		if _, isLeft := byFolder[row.Results]; isLeft {
			rows = append(rows, row)
		}
	}
	return rows
}

const notSubmitted = "not submitted"

// ResultsIn returns the rows of the tasks that have come home to a folder such as results/BATCH.
func ResultsIn(dir string) *Results {
	results := &Results{Name: filepath.Base(dir)}
	folders, _ := os.ReadDir(dir) // a batch that has fetched nothing has no folder
	for _, folder := range folders {
		receipt := home(dir).receipt(folder.Name())
		if receipt.Job == "" {
			continue
		}
		var row Row
		row.Name, row.Service = folder.Name(), results.Name
		row.fillFrom(receipt, filepath.Join(dir, folder.Name()))
		if record, err := records.ReadRecord(filepath.Join(row.Results, job.RecordFile)); err == nil && record.Spec.Task != nil {
			spec := record.Spec
			row.Name, row.Command = string(spec.Task.Name), spec.ShellText()
			row.Kind = spec.Job().ShownKind()
			row.User = record.Owner
			row.Project = record.Project
			row.setValues(spec.Task.Values)
		}
		row.setMetrics(metrics.ReadIn(row.Results))
		results.Rows = append(results.Rows, row)
	}
	return results
}

// ResultsDir returns where the results of the batch with that name come home to.
func ResultsDir(root, name string) string { return filepath.Join(root, compose.ResultsDir, name) }

// resultsOnHost returns the host that has a task's latest run, and the folder of the batch's results there. The host may be nil.
func (b *batch) resultsOnHost(t *task) (*batchHost, string) {
	if d, isCluster := b.dispatcher.(*schedulerDispatcher); isCluster {
		if last, known := d.jobs[t.id]; known {
			return d.login, last.results
		}
	} else if a := b.ledger.last(t.id); a != nil {
		if s := b.hostOf(a.To); s != nil && s.session != nil {
			return s, s.session.Results()
		}
	}
	return nil, ""
}

// readMetricsOnHosts fills in the tasks that have started, and are not home. It fetches nothing, since results may be large.
func (b *batch) readMetricsOnHosts(ctx context.Context, results *Results) {
	files, rows := map[*batchHost][]string{}, map[*batchHost][]*Row{}
	for i, t := range b.tasks {
		row := &results.Rows[i]
		if s, dir := b.resultsOnHost(t); s != nil && row.Results == "" && job.IsID(row.ID) {
			files[s] = append(files[s], path.Join(dir, t.hostFolder()+"."+row.ID, metrics.FileName))
			rows[s] = append(rows[s], row)
		}
	}
	b.eachHost(func(s *batchHost) bool { return len(files[s]) > 0 }, func(s *batchHost) error {
		err := metrics.ReadOn(ctx, s.host, files[s], func(i int, scalars []metrics.Scalar, err error) { rows[s][i].setMetrics(scalars, err) })
		if err != nil {
			host := &results.Hosts[slices.Index(b.batchHosts, s)]
			host.Status, host.Err = hosts.StatusOf(err), fmt.Errorf("the metrics were not read: %w", err)
		}
		return err
	})
}
