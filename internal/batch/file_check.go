package batch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/syntax"
	"github.com/fleet/fleet/internal/units"
)

func orDefault(given *int, otherwise int) int {
	if given == nil {
		return otherwise
	}
	return *given
}

func (f *File) checkCards() (err error) {
	f.request = gpuprobe.Request{Count: orDefault(f.GPUs, 1), Model: f.GPUModel}
	f.perGPU, f.slots = orDefault(f.PerGPU, 1), orDefault(f.Slots, 0)
	if f.GPUMemory != "" {
		f.request.MemoryMiB, err = units.ParseMemory(f.GPUMemory)
		if err != nil {
			return f.refuse("gpu_memory cannot be "+strconv.Quote(f.GPUMemory), err.Error())
		}
	}
	count := f.request.Count
	switch {
	case count < 0 || count > 256:
		return f.refuse("gpus is not a count of cards", "give each task 1 or more, or 0 with slots = N")
	case f.perGPU < 1 || f.perGPU > 1000 || f.Slots != nil && (f.slots < 1 || f.slots > 100_000):
		return f.refuse("per_gpu and slots count tasks at a time", "give 1 or more")
	case f.perGPU > 1 && count != 1:
		return f.refuse("per_gpu shares one card among tasks, so it goes only with gpus = 1", "leave one of them out")
	case count == 0 && (f.GPUModel != "" || f.GPUMemory != ""):
		return f.refuse("gpus = 0 goes with neither gpu_model nor gpu_memory", "leave one of them out")
	case f.Retries < 0 || f.Retries > job.MostRetries:
		return f.refuse("retries is out of range", fmt.Sprintf("give a number from 0 to %d", job.MostRetries))
	case count == 0:
		f.slots = max(f.slots, 1)
	}
	return nil
}

func (f *File) checkPriority() (err error) {
	if f.Priority != "" {
		if err := f.priority.UnmarshalText([]byte(f.Priority)); err != nil {
			return f.refuse("priority cannot be "+strconv.Quote(f.Priority), err.Error())
		}
	}
	grace := f.Grace.String()
	if grace == "" {
		return nil
	}
	f.grace, err = units.ParseSeconds(grace)
	switch {
	case err != nil:
		return f.refuse("grace cannot be "+strconv.Quote(grace), err.Error())
	case f.priority != job.Low && f.Retries == 0:
		return f.refuse("grace is the time that a low task has to yield, or one with retries to end at its timeout",
			`add priority = "low" or retries, or leave it out`)
	case f.grace > job.LongestGrace:
		return f.refuse("grace is longer than others can be asked to wait", "give at most 15m")
	}
	return nil
}

func (f *File) checkShare() (err error) {
	share := f.Share.String()
	switch {
	case share == "":
		return nil
	case f.PerGPU != nil:
		return f.refuse("share and per_gpu exclude each other", "keep one: share goes by memory, and per_gpu by a count of tasks")
	case f.request.Count == 0:
		return f.refuse("gpus = 0 does not go with share", "leave one of them out")
	case share == "auto":
		f.isAutoShare = true
		return nil
	}
	f.shareMiB, err = units.ParseShare(share)
	if err != nil || f.shareMiB > job.MostShareMiB {
		return f.refuse("share cannot be "+strconv.Quote(share), `give the memory that a task needs on a card, such as "6G", or "auto"`)
	}
	return nil
}

// checkCardLimit refuses tasks that max_gpus would never let start.
func (f *File) checkCardLimit(maxGPUs int) error {
	if maxGPUs <= 0 || f.request.Count <= maxGPUs {
		return nil
	}
	return f.refuse(fmt.Sprintf("a task takes %d cards, and max_gpus allows %d", f.request.Count, maxGPUs),
		"ask for fewer, or raise max_gpus under [limits] in fleet.toml")
}

func (f *File) checkKind() error {
	kinds := slices.DeleteFunc([]string{f.Service, f.Image, f.Build}, func(given string) bool { return given == "" })
	if len(kinds) > 1 {
		return f.refuse("service, image and build exclude each other", "keep one of them")
	}
	if err := engine.CheckImage(f.Image); f.Image != "" && err != nil {
		return f.refuse("image cannot be "+strconv.Quote(f.Image), err.Error())
	}
	hasVolumes := len(f.Volumes) > 0 || slices.ContainsFunc(f.Tasks, func(t listedTask) bool { return len(t.Volumes) > 0 })
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"volumes", hasVolumes && f.Service == ""},
		{"ports", len(f.Ports) > 0},
		{"network", f.Network != ""},
		{"shm_size", f.ShmSize != ""},
		{"ulimits", len(f.Ulimits) > 0},
		{"privileged", f.Privileged},
		{"init", f.Init},
		{"user", f.User != ""},
		{"docker_args", len(f.DockerArgs) > 0},
	} {
		if key.given && f.Service != "" {
			return f.refuse(key.name+" does not go with service", "set it in the compose file")
		} else if key.given && !f.inContainers() {
			return f.refuse(key.name+" is for containers, and these tasks run bare", "add image, build or service, or take the key out")
		}
	}
	if slices.Contains(f.DockerArgs, "--rm") {
		return f.refuse("--rm in docker_args would lose each task's log and exit code", "take it out; 'fleet clean' removes ended containers")
	}
	return nil
}

var placeholderName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

// topKeys are those that are often added at the end of a file, where TOML puts them in the last table.
var topKeys = []string{"command", "gpus", "per_gpu", "slots", "retries", "timeout", "cleanup", "workdir", "image", "build", "service",
	"gpu_model", "gpu_memory", "priority", "grace", "share"}

func (f *File) checkTasks() error {
	hasFolders := f.Each != "" || f.EachRemote != ""
	if f.Each != "" && f.EachRemote != "" || hasFolders && len(f.Tasks) > 0 {
		return f.refuse("each, each_remote and [[task]] exclude each other", "keep one of them")
	}
	if err := f.checkCommands(); err != nil {
		return err
	}
	count := max(len(f.Tasks), 1)
	for _, key := range f.matrixKeys {
		values := f.Matrix[key].words
		switch {
		case !placeholderName.MatchString(key) || key == "name" || key == "dir":
			return f.refuse(fmt.Sprintf("matrix.%s cannot be a placeholder", key), "use letters, digits and '_', and neither name nor dir")
		case !f.Matrix[key].isList && slices.Contains(topKeys, key):
			return f.refuse(key+" is under [matrix]", key+" belongs at the top of the file, before any [table]; a list makes it a placeholder")
		case len(values) == 0:
			return f.refuse(fmt.Sprintf("matrix.%s has no values, so there is no task", key), "give it a list such as [0, 1, 2]")
		default:
			count *= len(values)
			if count > maxTasks {
				return f.tooMany()
			}
		}
	}
	for _, key := range f.FalseFlags {
		if _, given := f.Args[key]; given && !f.Args[key].isBool {
			return f.refuse(key+" is in false_flags, but is neither true nor false in [args]", "correct one of them")
		}
	}
	return nil
}

func (f *File) checkCommands() error {
	commands := []string{f.Command, f.Cleanup}
	for _, task := range f.Tasks {
		commands = append(commands, task.Command)
	}
	for _, command := range commands {
		if err := syntax.CheckCommand(command); err != nil {
			program := strings.Fields(command + " ...")[0]
			return f.refuse(fmt.Sprintf("in the command that begins with %.40s, %s", program, err), hint.Of(err))
		}
	}
	return nil
}

func (f *File) tooMany() error {
	return f.refuse("it has more than 200,000 tasks", "split it, or let each task do more")
}
