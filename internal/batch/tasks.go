package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/config"
)

// readProject finds every mistake that needs no host, and expands the tasks unless they depend on the hosts' folders.
func (b *batch) readProject() error {
	if b.file.submission != nil {
		var err error
		b.taskDefs, err = b.readSubmission()
		return err
	}
	if err := b.checkFile(); err != nil {
		return err
	}
	var err error
	b.code, err = openCode(b.file, b.config)
	if err != nil {
		return err
	}
	if !b.needsNoCode() {
		if err := b.code.load(b.config); err != nil {
			return err
		}
	}
	if b.file.EachRemote != "" {
		_, err = b.file.expand([]string{"/folder"})
		return err
	}
	if b.file.Each == "" {
		return b.expand(nil)
	}
	dirs, err := b.file.folders(b.config.Root)
	if err != nil {
		return err
	}
	return b.expand(dirs)
}

func (b *batch) freeze() error {
	if b.needsNoCode() {
		return nil
	}
	if b.code.onlyInputs {
		b.Observer.Warn("this is your home folder, so tasks get only their inputs; run the batch in a project's folder to give them all of it")
	}
	err := b.code.freeze(cmp.Or(b.MaxUpload, config.DefaultMaxUpload), b.Fresh || b.RetryFailed)
	if err == nil {
		err = b.readEnvironment()
	}
	if err == nil && b.DryRun {
		b.Observer.WouldUpload(b.code.upload())
	}
	return err
}

func (b *batch) expand(dirs []string) error {
	taskDefs, err := b.file.expand(dirs)
	if err != nil {
		return err
	}
	for _, r := range taskDefs {
		if err := b.code.checkWorkdir(r); err != nil {
			return err
		}
		r.inputsDigest, err = b.code.addInputs(r)
		if err != nil {
			return err
		}
	}
	b.taskDefs = taskDefs
	return nil
}

// expandRemote expands the tasks of each_remote, and freezes the code with their inputs.
func (b *batch) expandRemote(ctx context.Context) error {
	dirs, err := b.dispatcher.remoteFolders(ctx)
	switch {
	case err != nil:
		return err
	case dirs == nil:
		return b.freeze()
	case len(dirs) == 0:
		return b.file.refuse(fmt.Sprintf("each_remote = %q matches no folder on the hosts", b.file.EachRemote),
			"give a whole path, or one from the home")
	}
	if err := b.expand(slices.Sorted(maps.Keys(dirs))); err != nil {
		return err
	}
	return b.freeze()
}

// makeTasks gives the definitions their identities, and finds the results that are home.
func (b *batch) makeTasks() {
	for order, r := range b.taskDefs {
		t := &task{taskDef: r, id: b.file.identify(r, b.planLocation.Round), order: order, home: b.home.receipt(r.folder)}
		b.tasks = append(b.tasks, t)
		b.ids[t.id] = true
	}
}
