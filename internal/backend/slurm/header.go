package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/units"
)

// A header is what the #SBATCH lines of a script ask for.
type header struct {
	job.Scheduling
	name string

	arraySize int // 0 for a job that is no array
	atOnce    int // tasks of the array; 0 for any number
	gpus      int // a node
	gresType  string
	requeue   bool
	priority  job.Priority
	afterID   string // Slurm's, of the job that must succeed first
}

// lowNice is taken off the priority of a low job. Slurm's own default of 100 is lost among the usual weights.
const lowNice = 10000

var gpuFlag = regexp.MustCompile(`(?:^|\s)(--gres[=\s]\S*gpu|--gpus|-G)`)

// flags returns a flag for each line. The user's come last, and win.
func (h header) flags() []string {
	flags := []string{"--job-name=" + h.name}
	if h.arraySize > 0 {
		array := fmt.Sprint("--array=0-", h.arraySize-1)
		if h.atOnce > 0 {
			array += fmt.Sprint("%", h.atOnce)
		}
		flags = append(flags, array)
	}
	if h.Nodes > 0 {
		flags = append(flags, fmt.Sprint("--nodes=", h.Nodes), "--ntasks-per-node=1")
	}
	if h.gpus > 0 && !slices.ContainsFunc(h.Flags, gpuFlag.MatchString) {
		flags = append(flags, fmt.Sprintf("--gres=%s:%d", strings.TrimSuffix("gpu:"+h.gresType, ":"), h.gpus))
	}
	if h.Partition != "" {
		flags = append(flags, "--partition="+h.Partition)
	}
	if h.Time != "" {
		flags = append(flags, "--time="+timeLimit(h.Time))
	}
	if h.priority == job.Low {
		flags = append(flags, fmt.Sprint("--nice=", lowNice))
	}
	if h.afterID != "" {
		flags = append(flags, "--dependency=afterok:"+h.afterID, "--kill-on-invalid-dep=yes")
	}
	// Most clusters start a job again when its node fails, and no task may run twice unasked.
	if h.requeue {
		flags = append(flags, "--requeue")
	} else {
		flags = append(flags, "--no-requeue")
	}
	return append(flags, h.Flags...)
}

// overridingVariables returns those of sbatch's variables that would win over the header.
func (h header) overridingVariables() []string {
	names := []string{"SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_CLUSTERS", "SBATCH_JOB_NAME", "SBATCH_REQUEUE", "SBATCH_NO_REQUEUE"}
	for _, flag := range h.flags() {
		switch {
		case strings.HasPrefix(flag, "--partition"):
			names = append(names, "SBATCH_PARTITION")
		case strings.HasPrefix(flag, "--time="):
			names = append(names, "SBATCH_TIMELIMIT")
		case strings.HasPrefix(flag, "--gres"):
			names = append(names, "SBATCH_GRES")
		}
	}
	return names
}

// timeLimit returns a time such as "90m" as sbatch writes it. One that is written so already stays.
func timeLimit(text string) string {
	limit, err := units.ParseDuration(text)
	if err != nil {
		return text
	}
	minutes := int((limit + time.Minute - 1) / time.Minute)
	return fmt.Sprintf("%d:%02d:00", minutes/60, minutes%60)
}
