package slurm

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/units"
)

// Settings are a [slurm] table.
type Settings struct {
	Partition string   `toml:"partition"`
	Time      string   `toml:"time"`    // as sbatch writes it, or such as "90m"
	Flags     []string `toml:"flags"`   // each is a #SBATCH line
	Modules   []string `toml:"modules"` // loaded only on a cluster
}

// Over returns s with what it leaves open taken from defaults. The lists add up.
func (s Settings) Over(defaults Settings) Settings {
	return Settings{
		cmp.Or(s.Partition, defaults.Partition), cmp.Or(s.Time, defaults.Time),
		slices.Concat(defaults.Flags, s.Flags), slices.Concat(defaults.Modules, s.Modules),
	}
}

var (
	partitionList = regexp.MustCompile(`^[\w.,+-]*$`)
	slurmTime     = regexp.MustCompile(`^((\d+-)?\d+(:\d+){0,2}|(?i:unlimited|infinite))?$`)
	// These would make other jobs than fleet follows, or none.
	ownFlag = regexp.MustCompile(`(?:^|\s)(--(?:array|clusters?|wrap|wait|test-only)(?:[=\s]|$)|-[aMW])`)
	gpuFlag = regexp.MustCompile(`(?:^|\s)(--gres[=\s]\S*gpu|--gpus|-G)`)
)

// Check returns the key of a value that cannot be used, and the next step.
func (s Settings) Check() (key, next string) {
	if _, err := units.ParseDuration(s.Time); err != nil && !slurmTime.MatchString(s.Time) {
		return "time", `write it as sbatch does, such as "2:00:00" or "1-12", or as "2h"`
	}
	if !partitionList.MatchString(s.Partition) {
		return "partition", "give a partition's name, or several with commas; 'fleet availability' lists them"
	}
	for _, flag := range s.Flags {
		if own := ownFlag.FindStringSubmatch(flag); own != nil {
			return "flags", fmt.Sprintf("take out %s: fleet makes the arrays, and follows them on this cluster", strings.TrimRight(own[1], "= "))
		} else if !strings.HasPrefix(flag, "-") || strings.ContainsAny(flag, "\n\r\x00") {
			return "flags", `give each flag of sbatch with its value, such as "--mem=32G"`
		}
	}
	if slices.ContainsFunc(s.Modules, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return "modules", `name each module, such as "cuda/12.4"`
	}
	return "", ""
}

func (s Settings) time() string {
	limit, err := units.ParseDuration(s.Time)
	if err != nil {
		return s.Time
	}
	minutes := int((limit + time.Minute - 1) / time.Minute)
	return fmt.Sprintf("%d:%02d:00", minutes/60, minutes%60)
}

// Resources are what each task asks the cluster for.
type Resources struct {
	Settings
	GPUs    int    // a node
	GPUType string // from GresType
	Nodes   int    // if not 0, the command starts on each as a rank
	AtOnce  int    // tasks of an array; 0 for any number
	Retries int
}

// header returns the flags of a job with so many tasks. The user's come last, and win.
func (r Resources) header(name string, tasks int, isArray bool) []string {
	flags := []string{"--job-name=" + name}
	if isArray {
		array := fmt.Sprint("--array=0-", tasks-1)
		if r.AtOnce > 0 {
			array += fmt.Sprint("%", r.AtOnce)
		}
		flags = append(flags, array)
	}
	if r.Nodes > 0 {
		flags = append(flags, fmt.Sprint("--nodes=", r.Nodes), "--ntasks-per-node=1")
	}
	if r.GPUs > 0 && !slices.ContainsFunc(r.Flags, gpuFlag.MatchString) {
		flags = append(flags, fmt.Sprintf("--gres=%s:%d", strings.TrimSuffix("gpu:"+r.GPUType, ":"), r.GPUs))
	}
	if r.Partition != "" {
		flags = append(flags, "--partition="+r.Partition)
	}
	if r.Time != "" {
		flags = append(flags, "--time="+r.time())
	}
	// Most clusters start a job again when its node fails, and no task may run twice unasked.
	requeue := "--no-requeue"
	if r.Retries > 0 {
		requeue = "--requeue"
	}
	return append(append(flags, requeue), r.Flags...)
}
