package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/units"
)

// SchedulerSlurm is the Scheduler of a Slurm cluster's login node.
const SchedulerSlurm = "slurm"

var (
	partitionList = regexp.MustCompile(`^[\w.,+-]*$`)
	slurmTime     = regexp.MustCompile(`^((\d+-)?\d+(:\d+){0,2}|(?i:unlimited|infinite))?$`)
	// These would make other jobs than fleet follows, or none.
	reservedSbatchFlag = regexp.MustCompile(`(?:^|\s)(--(?:array|clusters?|wrap|wait|test-only)(?:[=\s]|$)|-[aMW])`)
)

// CheckSlurm returns the key of a value in a [slurm] table that cannot be used, and the next step.
func CheckSlurm(s job.SchedulerSettings) (key, next string) {
	if _, err := units.ParseDuration(s.Time); err != nil && !slurmTime.MatchString(s.Time) {
		return "time", `write it as sbatch does, such as "2:00:00" or "1-12", or as "2h"`
	}
	if !partitionList.MatchString(s.Partition) {
		return "partition", "give a partition's name, or several with commas; 'fleet availability' lists them"
	}
	for _, flag := range s.Flags {
		if match := reservedSbatchFlag.FindStringSubmatch(flag); match != nil {
			return "flags", fmt.Sprintf("take out %s: fleet makes the arrays, and follows them on this cluster", strings.TrimRight(match[1], "= "))
		}
		if !strings.HasPrefix(flag, "-") || strings.ContainsAny(flag, "\n\r\x00") {
			return "flags", `give each flag of sbatch with its value, such as "--mem=32G"`
		}
	}
	if slices.ContainsFunc(s.Modules, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return "modules", `name each module, such as "cuda/12.4"`
	}
	return "", ""
}
