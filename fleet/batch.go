package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/batch"
)

type (
	// A BatchFile is a batch file that has been read and checked.
	BatchFile = batch.File
	// BatchOptions say what to do with a batch. With none, it is started or resumed, and followed to its end.
	BatchOptions = batch.Options
	// A BatchOutcome is how a batch stood when Batch returned.
	BatchOutcome = batch.Outcome
	// A Task is one of a batch's, as far as it has come.
	Task = batch.Task
)

// ReadBatch reads a batch file. The batch is named after it.
func ReadBatch(path string) (*BatchFile, error) { return batch.Read(path) }

// Batch runs the tasks of file as cards come free, and fetches their results. Called again, it resumes.
// A task that fails is no error: its state is in the outcome. A usage error comes with no outcome.
func (f *Fleet) Batch(ctx context.Context, file *BatchFile, options BatchOptions) (*BatchOutcome, error) {
	return batch.Run(ctx, f.pool, file, options)
}
