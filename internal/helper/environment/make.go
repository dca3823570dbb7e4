//go:build linux

// Package environment makes a project's environment on a host, once for each content. docs/protocol.md describes its folder.
package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

// A maker fills the folder of one environment. It works in place, since an environment's files name that place.
type maker struct {
	protocol.Environment
	dir    string
	frozen string
	log    io.Writer
}

func (m *maker) prefix() string   { return path.Join(m.dir, job.EnvironmentPrefix) }
func (m *maker) activate() string { return path.Join(m.dir, job.EnvironmentActivate) }

// sourceDir has the copies of the project's files that the tool sees.
func (m *maker) sourceDir() string { return path.Join(m.dir, "source") }

// Make gives a frozen stage its environment. It returns once that is whole, or else leaves nothing of it, and no process.
// The stage's lock on its project keeps clean away meanwhile.
func Make(ctx context.Context, stage job.Stage, wanted protocol.Environment, log io.Writer) error {
	m := &maker{Environment: wanted, dir: stage.EnvironmentDir(wanted.ID), frozen: stage.FrozenDir(), log: log}
	if err := writeNote(stage, wanted.Recipe); err != nil {
		return err
	}
	if m.isWhole() {
		return nil
	}
	lock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if m.isWhole() {
		return nil
	}

	// A helper that was killed has left its processes and its files.
	m.endProcesses()
	if err := m.empty(); err != nil {
		return err
	}
	err = m.fill(ctx)
	if err != nil {
		_ = m.empty() // what stays is never used, and goes with the next try or with clean
	}
	return err
}

// isWhole is false too for an environment whose Python has gone from the host.
func (m *maker) isWhole() bool {
	python := path.Join(m.prefix(), "bin", "python")
	_, notLink := os.Readlink(python)
	return exists(m.activate()) && exists(m.prefix()) && (notLink != nil || exists(python))
}

func (m *maker) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return nil, err
	}
	return flock.Await(ctx, path.Join(m.dir, "lock"), func() {
		fmt.Fprintln(m.log, "waiting for another job, which is making the same environment")
	})
}

// empty removes all but the lock, and first what marks the environment as whole.
func (m *maker) empty() error {
	for _, name := range []string{m.activate(), m.prefix(), m.sourceDir()} {
		if err := removeTree(name); err != nil {
			return err
		}
	}
	return nil
}

func (m *maker) fill(ctx context.Context) error {
	if err := m.copyFiles(); err != nil {
		return err
	}
	if err := m.install(ctx); err != nil {
		return err
	}
	if !exists(m.prefix()) {
		return errors.New("nothing is left at $FLEET_ENV")
	}
	// What setup has made may lead to its files, all of which count as its content.
	if m.Method != job.BySetup {
		if err := redirectEditables(m.prefix(), m.sourceDir()); err != nil {
			return err
		}
		if err := removeTree(m.sourceDir()); err != nil {
			return err
		}
	}
	// Or a crash could leave the mark without the files. Not every sync has this flag.
	_ = exec.CommandContext(ctx, "sync", "-f", m.dir).Run()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return replaceFile(m.activate(), m.activation())
}

func (m *maker) copyFiles() error {
	if err := os.Mkdir(m.sourceDir(), 0o700); err != nil {
		return err
	}
	for _, name := range m.Files {
		if err := copyPath(path.Join(m.frozen, name), path.Join(m.sourceDir(), name)); err != nil {
			return err
		}
	}
	return nil
}

func copyPath(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return workdir.Copy(from, to)
	case info.Mode().IsRegular():
		return workdir.CopyFile(from, to)
	}
	return workdir.CopyLink(from, to)
}

// removeTree also removes the folders that a tool has made read-only. It follows no link.
func removeTree(top string) error {
	if os.RemoveAll(top) == nil {
		return nil
	}
	_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error { // the second removal tells what is left
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(top)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
