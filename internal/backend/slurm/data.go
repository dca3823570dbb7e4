package slurm

import (
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// projectSetup returns the bash that gives a job its project's [data] and [environment] on a node.
func projectSetup(spec job.Spec) string {
	var text strings.Builder
	for _, folder := range spec.Data.WithHome(job.Placeholder("HOME")) {
		complain := `echo "fleet: the node $(uname -n) lacks the data folder" ` + envWords([]string{folder.Path}) + " >&2"
		text.WriteString("[ -d " + envWords([]string{folder.Path}) + " ] || { " + complain + "; exit 125; }\n")
	}
	return text.String() + spec.Environment.Script()
}
