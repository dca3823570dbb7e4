package slurm

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

var dependencyFlag = regexp.MustCompile(`(?:^|\s)(--dep|-d)`)

// Check implements backend.Backend.
func (b *Backend) Check(spec job.Spec) error {
	scheduling := schedulingOf(spec)
	if key, next := config.CheckSlurm(scheduling.SchedulerSettings); key != "" {
		return hint.Usage(fmt.Errorf("the job's %s for Slurm cannot be used", key), "%s", next)
	}
	if spec.InContainer() && !spec.TakesAnyEngine() {
		return hint.Usage(errors.New("a Slurm cluster runs no Docker for its users"),
			"in place of a service, name an image with 'fleet run --image', which Apptainer runs there")
	}
	if len(spec.Needs.Indexes) > 0 || spec.Needs.MemoryMiB > 0 || scheduling.MasterAddr != "" {
		return hint.Usage(errors.New("on a cluster, Slurm chooses cards and nodes"),
			"leave out --gpu-ids, --gpu-memory and --master-addr; --gpu-model and --partition narrow its choice")
	}
	if afterOf(spec) != nil && slices.ContainsFunc(scheduling.Over(b.defaults).Flags, dependencyFlag.MatchString) {
		return hint.Usage(errors.New("--after and sbatch's --dependency both say what the job waits for"), "leave one of them out")
	}
	return checkTurn(spec)
}

// checkTurn refuses the parts of fleet's own queue and supervisor that Slurm has no equal for.
func checkTurn(spec job.Spec) error {
	switch {
	case spec.Terminal != nil:
		return hint.Usage(errors.New("shell and run -t are not for a Slurm cluster, which gives out terminals itself"),
			"on the login node, run: srun --gpus %d --pty bash", spec.Needs.GPUs)
	case spec.IsHold:
		return hint.Usage(errors.New("hold cannot keep cards on a Slurm cluster"),
			"use salloc on the login node, or ask the cluster's admin for a reservation")
	case spec.Priority > job.Normal:
		return hint.Usage(errors.New("--priority high cannot be had on a Slurm cluster, where only an admin may raise a job"),
			"leave it out; if the cluster has a QOS for urgent work, add --sbatch=--qos=NAME")
	case spec.Grace != 0 && spec.Retries == 0:
		return hint.Usage(errors.New("--grace has no equal on a Slurm cluster, whose admin sets the time that a preempted job gets"),
			"leave it out; --sbatch=--signal=B:USR1@60 warns a job a minute before its time limit")
	case spec.IdleTimeout > 0:
		return hint.Usage(errors.New("--idle-timeout has no equal on a Slurm cluster, where fleet does not watch the cards"),
			"leave it out, and give --time")
	case spec.Needs.ShareMiB != 0:
		return hint.Usage(errors.New("--share has no equal on a Slurm cluster, which does not share cards by memory"),
			"leave it out; if the cluster has shards, add --no-gpu --sbatch=--gres=shard:N")
	}
	return nil
}
