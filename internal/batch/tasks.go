package batch

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/config"
)

// readProject finds every mistake that needs no host.
func (b *batch) readProject() ([]*recipe, error) {
	config, targets, err := b.Hosts()
	if err != nil {
		return nil, err
	}
	b.config, b.home = config, home(filepath.Join(config.Root, compose.ResultsDir, b.file.Name))
	for _, target := range targets {
		b.sites = append(b.sites, &site{batch: b, target: target, wanted: true})
	}
	if b.isOnCluster, err = config.IsCluster(targets); err != nil {
		return nil, err
	} else if b.isOnCluster && b.file.inContainers() {
		return nil, b.file.refuse("a Slurm cluster runs no Docker for its users", "take out image, build and service; the command may call apptainer")
	}
	if most := config.Limits.MaxGPUs; !b.isOnCluster && most > 0 && most < b.file.request.Count {
		return nil, b.file.refuse(fmt.Sprintf("a task takes %d cards, and max_gpus allows %d", b.file.request.Count, most), "ask for fewer, or raise max_gpus under [limits] in fleet.toml")
	}
	if b.file.submission != nil {
		return b.readSubmission()
	}
	if err := b.checkFile(); err != nil {
		return nil, err
	}
	if b.code, err = openCode(b.file, config); err != nil {
		return nil, err
	}
	if !b.Status && !b.Cancel {
		if err := b.code.load(config); err != nil {
			return nil, err
		}
	}
	var dirs []string
	if b.file.EachRemote != "" {
		_, err = b.file.expand([]string{"/folder"})
		return nil, err
	} else if b.file.Each != "" {
		if dirs, err = b.file.folders(config.Root); err != nil {
			return nil, err
		}
	}
	return b.expand(dirs)
}

func (b *batch) freeze() error {
	if b.Status || b.Cancel {
		return nil
	}
	if b.code.onlyInputs {
		b.Observer.Warn("this is your home folder, so tasks get only their inputs; run the batch in a project's folder to give them all of it")
	}
	err := b.code.freeze(cmp.Or(b.MaxUpload, config.DefaultMaxUpload), b.Fresh || b.RetryFailed)
	if err == nil && b.DryRun {
		b.Observer.WouldUpload(b.code.upload())
	}
	return err
}

func (b *batch) expand(dirs []string) ([]*recipe, error) {
	recipes, err := b.file.expand(dirs)
	for _, r := range recipes {
		if r.inputsDigest, err = b.code.addInputs(r); err != nil {
			break
		}
	}
	return recipes, err
}

// identify makes tasks of the recipes, and finds the results that are home.
func (b *batch) makeTasks(recipes []*recipe) (err error) {
	if b.file.EachRemote != "" && len(b.up()) > 0 {
		dirs := map[string]bool{}
		for _, s := range b.up() {
			maps.Copy(dirs, s.folders)
		}
		if b.partial = len(b.up()) < len(b.sites); b.partial {
			b.Observer.Warn("the folders of a host that does not answer are not among the tasks; run the command again when it does")
		}
		if recipes, err = b.expandRemote(dirs); err != nil {
			return err
		}
	}
	b.adopt(recipes)
	b.count()
	b.settle()
	return nil
}

func (b *batch) expandRemote(dirs map[string]bool) ([]*recipe, error) {
	if len(dirs) == 0 {
		return nil, b.file.refuse(fmt.Sprintf("each_remote = %q matches no folder on the hosts", b.file.EachRemote), "give a whole path, or one from the home")
	}
	return b.expand(slices.Sorted(maps.Keys(dirs)))
}

func (b *batch) adopt(recipes []*recipe) {
	for order, r := range recipes {
		t := &task{recipe: r, id: b.file.identify(r, b.head.Round), order: order, home: b.home.receipt(r.folder)}
		b.tasks, b.ids[t.id] = append(b.tasks, t), true
	}
}
