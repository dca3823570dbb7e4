package batch

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dpdispatcher"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/remote"
)

// FromSubmission returns dpdispatcher's submission as a batch of the project at root.
// Its tasks share one folder, as they expect, and get only their forward files.
func FromSubmission(s *dpdispatcher.Submission, root string) (*File, error) {
	f := &File{
		path: s.File, Name: folderName(stem(s.File)), submission: s,
		request: gpuprobe.Request{Count: s.GPUs}, perGPU: s.PerGPU, slots: s.Slots,
	}
	f.Retries, f.Slurm = s.Machine.Retries, s.Slurm
	f.ModulePurge = s.ModulePurge
	f.ModuleUnload = s.ModuleUnload
	f.Modules = s.Modules
	f.Source = s.Source
	// Workflows write a file of the same name for each of their folders.
	if base, _ := filepath.Rel(root, s.Base); base != "." { // it is empty on another disk
		f.Name += "-" + job.Slug(filepath.ToSlash(cmp.Or(base, s.Base)))
	}
	if info, err := os.Stat(s.Base); err != nil || !info.IsDir() {
		return nil, f.refuse("there is no folder "+s.Base, "work_base is from local_root, and that is from the folder that you run fleet in")
	} else if len(s.Tasks) > maxTasks {
		return nil, f.tooMany()
	}
	return f, nil
}

// sharedFolder returns the folder that all tasks work in, or "" if each has a copy of its own.
func (f *File) sharedFolder(frozen string) string {
	switch {
	case f.submission == nil:
		return ""
	case f.submission.Machine.InPlace:
		return f.submission.Base
	}
	return frozen
}

// withinCards keeps the hosts' configuration to the cards that the submission asks for.
func (f *File) withinCards(hosts func() (*config.Config, []remote.Target, error)) func() (*config.Config, []remote.Target, error) {
	return func() (*config.Config, []remote.Target, error) {
		config, targets, err := hosts()
		if err != nil {
			return nil, nil, err
		}
		if f.submission.Machine.InPlace && (len(targets) != 1 || !targets[0].IsLocal()) {
			return nil, nil, f.refuse("LazyLocalContext runs tasks in their folders on this machine", "name no hosts, or change context_type")
		}
		if most := f.submission.MostGPUs * len(targets); most > 0 && (config.Limits.MaxGPUs == 0 || most < config.Limits.MaxGPUs) {
			config.Limits.MaxGPUs = most
		}
		return config, targets, nil
	}
}

// readSubmission finds the tasks and their forward files.
func (b *batch) readSubmission() (_ []*taskDef, err error) {
	s := b.file.submission
	b.code = &code{file: b.file, root: s.Base, inputs: map[string]string{}}
	results, _ := filepath.Rel(s.Base, string(b.home)) // on another disk it is not among them
	b.code.tree, err = tree.Open(s.Base, []string{filepath.ToSlash(results)}, []string{"."})
	if err != nil {
		return nil, err
	}
	returns := s.Returns()
	common, err := b.forward(s.Forward, returns)
	if err != nil {
		return nil, err
	}
	b.code.commonForward = b.forwardNames(s.Forward)

	var taskDefs []*taskDef
	names := taskNames{}
	for _, t := range s.Tasks {
		r := &taskDef{name: names.next(t.Dir), workdir: ".", command: s.Script(t), given: t.Command, shellEnv: s.Hints + s.Exports}
		r.folder = folderName(r.name)
		if !s.Machine.InPlace {
			r.backward = t.Backward
			r.contested = returns.Contested(t)
			r.outputs = dpdispatcher.ShellWords(t.Backward)
			r.forward = b.forwardNames(t.Forward)
			b.code.files = append(b.code.files, transfer.NewFolder(t.Dir))
		}
		own, err := b.forward(t.Forward, returns)
		if err != nil {
			return nil, err
		}
		r.inputsDigest = digest(common, own, s.Exports)
		taskDefs = append(taskDefs, r)
	}
	return taskDefs, nil
}

// taskNames counts how often each name was asked for. It goes by lower case, since many laptops' disks do not tell case.
type taskNames map[string]int

// next names a task after its folder, with a number if that name is taken.
func (n taskNames) next(dir string) string {
	first := dir
	if dir == "." {
		first = "task"
	}
	name := first
	for n[strings.ToLower(name)] > 0 {
		n[strings.ToLower(first)]++
		name = first + "." + strconv.Itoa(n[strings.ToLower(first)])
	}
	n[strings.ToLower(name)] = 1
	return name
}

// forwardNames returns the files and folders that patterns name.
func (b *batch) forwardNames(patterns []string) (names []string) {
	for _, pattern := range patterns {
		names = append(names, b.file.submission.Glob(pattern)...)
	}
	return names
}

// forward takes in the files that patterns name, and returns a digest of those that no result will replace.
func (b *batch) forward(patterns []string, returns dpdispatcher.Returns) (string, error) {
	s := b.file.submission
	var lasting []transfer.File
	for _, pattern := range patterns {
		names := s.Glob(pattern)
		if len(names) == 0 {
			return "", b.file.refuse(fmt.Sprintf("the forward file %q is not in %s", pattern, s.Base),
				"a task's are named from its task_work_path, and common ones from work_base")
		}
		if s.Machine.InPlace {
			continue
		}
		for _, name := range names {
			sent, all, err := selectInput(b.code.tree, name, pattern)
			if err != nil {
				return "", err
			}
			secrets := map[string]bool{}
			for _, f := range all {
				secrets[f.Path] = b.isSecret(f)
				if !secrets[f.Path] && !f.Mode.IsDir() && !returns.Has(f.Path) {
					lasting = append(lasting, f)
				}
			}
			b.code.files = append(b.code.files, slices.DeleteFunc(sent, func(f transfer.File) bool { return secrets[f.Path] })...)
		}
	}
	return digestFiles(lasting), nil
}

// isSecret tells the file with the password, and the key, under any name or link.
func (b *batch) isSecret(f transfer.File) bool {
	for _, name := range b.file.submission.Machine.SecretFiles {
		if secret, err := os.Stat(name); err == nil && secret.Size() == f.Size && f.Mode.IsRegular() {
			if same, err := transfer.ReadFile(path.Base(f.Path), name); err == nil && contentOf(same) == contentOf(f) {
				b.Observer.Warn(f.Path + " may hold a secret of the machine's, so it is not sent")
				return true
			}
		}
	}
	return false
}

func contentOf(f transfer.File) string {
	f.Mode = 0
	return f.Digest()
}
