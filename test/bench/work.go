package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// A work is what a person hands in at once: a job, or a sweep of tasks.
type work struct {
	person, name string
	cards        int             // of each job
	lengths      []time.Duration // one for each job
	limit        time.Duration   // of each job; 0 for none
}

func (w work) isSweep() bool { return len(w.lengths) > 1 }

// about returns count lengths from half of mean to one and a half times it, so that tasks do not end in step.
func about(mean time.Duration, count int) (lengths []time.Duration) {
	for n := range count {
		lengths = append(lengths, mean/2+mean*time.Duration(n*7%12)/11)
	}
	return lengths
}

// script returns the bash of the job whose number that text gives.
func (w work) script(number string) string {
	var lengths []string
	for _, length := range w.lengths {
		lengths = append(lengths, fmt.Sprintf("%.3f", length.Seconds()))
	}
	return w.recorded(fmt.Sprintf("set -- %s; shift %s; sleep $1", strings.Join(lengths, " "), number))
}

// recorded returns bash that runs command, and then adds its turn to the host's turnsFile.
func (w work) recorded(command string) string {
	return fmt.Sprintf("began=$EPOCHREALTIME; %s; echo %s $began $EPOCHREALTIME $CUDA_VISIBLE_DEVICES >>%s", command, w.name, turnsFile)
}

// viaFleet returns the command that leaves w with host. A sweep's file is written first.
func (w work) viaFleet(b *bench, host *lab.Host) *exec.Cmd {
	if w.isSweep() {
		return w.asBatch(b, host)
	}
	return w.asRun(b, host, "--queue")
}

func (w work) asRun(b *bench, host *lab.Host, how string) *exec.Cmd {
	args := []string{"run", how, "--name", w.name, "--gpus", fmt.Sprint(w.cards)}
	if w.limit > 0 {
		args = append(args, "--timeout", w.limit.String())
	}
	return b.projectOf(w.person, w.name).fleet([]*lab.Host{host}, append(args, "--", w.script("0"))...)
}

func (w work) asBatch(b *bench, host *lab.Host) *exec.Cmd {
	file := fmt.Sprintf("command = '%s'\ngpus = %d\n", w.script("{n}"), w.cards)
	if w.limit > 0 {
		file += fmt.Sprintf("timeout = %q\n", w.limit)
	}
	p := b.projectOf(w.person, w.name)
	p.write(w.name+".toml", []byte(file+"[matrix]\nn = "+numberList(len(w.lengths))+"\n"))
	return p.fleet([]*lab.Host{host}, "batch", w.name+".toml", "--detach")
}

// numberList returns a TOML array that counts from 0.
func numberList(count int) string {
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	return "[" + strings.Join(numbers, ", ") + "]"
}

// viaSbatch returns the command that submits w on a login node.
func (w work) viaSbatch(loginNode *lab.Host) *exec.Cmd {
	line := fmt.Sprintf("sbatch --job-name=%s --gres=gpu:%d --time=%.0f --output=/dev/null", w.name, w.cards, w.limit.Minutes())
	if w.isSweep() {
		line += fmt.Sprint(" --array=0-", len(w.lengths)-1)
	}
	cmd := loginNode.Command(w.person, line)
	cmd.Stdin = strings.NewReader("#!/bin/bash\n" + w.script("${SLURM_ARRAY_TASK_ID:-0}") + "\n")
	return cmd
}

// succeed runs cmd to its end.
func (b *bench) succeed(cmd *exec.Cmd) {
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%.300s: %v\n%.2000s", cmd, err, output)
	}
}
