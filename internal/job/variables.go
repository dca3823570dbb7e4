package job

import (
	"slices"
	"strings"
)

// The variables that fleet sets by itself, besides those that begin with FLEET_.
var (
	ownVariables  = []string{"PYTHONUNBUFFERED", "XLA_PYTHON_CLIENT_PREALLOCATE", "TF_FORCE_GPU_ALLOW_GROWTH"}
	rankVariables = []string{
		"MASTER_ADDR", "MASTER_PORT", "NODE_RANK", "NNODES",
		"PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_NNODES", "PET_NPROC_PER_NODE",
	}
)

// VariableNames returns the names of NAME=VALUE entries, sorted and each once.
func VariableNames(entries ...[]string) []string {
	var names []string
	for _, entry := range slices.Concat(entries...) {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// userVariables returns the names of the variables that the user has given the job.
func (s Spec) userVariables() []string {
	entries := [][]string{s.Env}
	if task := s.ShellTask(); task != nil {
		entries = append(entries, task.Env)
	}
	if s.Compose != nil {
		entries = append(entries, s.Compose.Made.Variables)
	}
	isRank := s.Node != nil || s.Scheduling != nil && s.Scheduling.Nodes > 0
	return slices.DeleteFunc(VariableNames(entries...), func(name string) bool {
		return strings.HasPrefix(name, "FLEET_") || slices.Contains(ownVariables, name) || isRank && slices.Contains(rankVariables, name)
	})
}
