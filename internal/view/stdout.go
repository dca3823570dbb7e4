package view

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// A checkedWriter remembers its first failure, so that no command can pass for
// a success with part of its output missing.
type checkedWriter struct {
	to     io.Writer
	failed context.Context // its cause is the failure
	fail   context.CancelCauseFunc
}

func newCheckedWriter(to io.Writer) *checkedWriter {
	failed, fail := context.WithCancelCause(context.Background())
	return &checkedWriter{to: to, failed: failed, fail: fail}
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		w.fail(err)
	}
	return n, err
}

// WhileWritable returns a context that ends when a write to stdout fails, for a command that only shows things.
func (t *Terminal) WhileWritable(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(t.stdout.failed, cancel)
	return ctx, cancel
}

// ReportFailedOutput tells on stderr that a write to stdout has failed, and returns why. It returns nil if none has.
func (t *Terminal) ReportFailedOutput() error {
	err := context.Cause(t.stdout.failed)
	if err == nil {
		return nil
	}
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	t.printProblem(red, "error", fmt.Sprintf("the output is incomplete, since stdout cannot be written: %v", err),
		"make room there, or send it elsewhere; what the command did on the hosts stands")
	return err
}
