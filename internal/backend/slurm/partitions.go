package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// Probe implements backend.Backend. It shows no cards of the login node's own, so that none is ever claimed.
func (b *Backend) Probe(ctx context.Context, host hostconn.Host, _ gpuprobe.Options) (gpuprobe.Snapshot, error) {
	partitions, err := listPartitions(ctx, host)
	return gpuprobe.Snapshot{
		Login:      b.Cluster().Login,
		Scheduler:  title,
		Partitions: append([]gpuprobe.Partition{}, partitions...),
		Docker: hint.With(errors.New("it is a Slurm login node"),
			"leave it out of the set; 'fleet run' and 'fleet batch' hand work to Slurm"),
	}, err
}

const sinfoScript = "slurm env -u SINFO_PARTITION -u SINFO_FORMAT sinfo --noheader --Node " +
	"--Format=Partition:200,Available:20,NodeHost:300,StateLong:40,Gres:1000,GresUsed:1000"

// listPartitions returns those that the login can see: the default one, and then the others by name.
func listPartitions(ctx context.Context, host hostconn.Host) ([]gpuprobe.Partition, error) {
	out, err := host.Run(ctx, script(host, sh.Script{Name: "sinfo", Text: sinfoScript}))
	if err != nil {
		return nil, explainFailure(err)
	}
	return parsePartitions(string(out)), nil
}

func parsePartitions(text string) []gpuprobe.Partition {
	var partitions []gpuprobe.Partition
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 5 {
			continue
		}
		name, isDefault := strings.CutSuffix(fields[0], "*")
		isOpen := fields[1] == "up" && takesJobs(fields[3])
		total := countGPUs(fields[4])
		gresUsed := strings.Join(fields[5:], "")
		used := countGPUs(gresUsed)
		for model, count := range countSharedGPUs(gresUsed) {
			used[model] += count
		}
		if len(total) == 0 {
			total[""] = 0
		}
		for _, model := range slices.Sorted(maps.Keys(total)) {
			i := slices.IndexFunc(partitions, func(p gpuprobe.Partition) bool { return p.Name == name && p.Model == model })
			if i < 0 {
				i = len(partitions)
				partitions = append(partitions, gpuprobe.Partition{Name: name, Default: isDefault, Model: model})
			}
			partitions[i].Total += total[model]
			if isOpen {
				partitions[i].Free += max(total[model]-usedOf(model, total, used), 0)
			}
		}
	}
	// sinfo sorts by node, and the partitions of one node come in any order.
	slices.SortFunc(partitions, comparePartitions)
	// A partition's nodes without cards need a row only if it has no others.
	hasCards := map[string]bool{}
	for _, p := range partitions {
		hasCards[p.Name] = hasCards[p.Name] || p.Total > 0
	}
	return slices.DeleteFunc(partitions, func(p gpuprobe.Partition) bool { return p.Total == 0 && hasCards[p.Name] })
}

// takesJobs reads a node's state. One that is powered down comes back by itself, and one with no CPU left takes no job.
func takesJobs(state string) bool {
	state = strings.TrimRight(state, "~#!%-+")
	return state == "idle" || state == "mixed" || state == "completing"
}

func comparePartitions(a, b gpuprobe.Partition) int {
	switch {
	case a.Default == b.Default:
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Model, b.Model))
	case a.Default:
		return -1
	}
	return 1
}

// usedOf allows for a type that gres.conf or the driver gives, and slurm.conf does not.
func usedOf(model string, total, used map[string]int) (count int) {
	for usedModel, n := range used {
		if _, known := total[usedModel]; usedModel == model || !known {
			count += n
		}
	}
	return count
}

var (
	gpuGres    = regexp.MustCompile(`(?:^|,)gpu:(?:([^:,]+):)?(?:no_consume:)?(\d{1,6})\b`)
	gresDetail = regexp.MustCompile(`\((?:S|IDX):[^)]*\)`)
)

// countGPUs reads a list such as gpu:a100:4(S:0-1),mps:400 by type.
func countGPUs(gres string) map[string]int {
	counts := map[string]int{}
	for _, match := range gpuGres.FindAllStringSubmatch(gresDetail.ReplaceAllString(gres, ""), -1) {
		model := match[1]
		if model == "(null)" || model == "no_consume" {
			model = ""
		}
		counts[model] += job.Number(match[2])
	}
	return counts
}

var sharedGres = regexp.MustCompile(`(?:^|,)(?:shard|mps):(?:([^:,]+):)?(\d{1,9})(?:\(([^)]*)\))?`)

// countSharedGPUs returns, by type, the cards of which shards or MPS shares are in use. Slurm does not list those as used GPUs.
func countSharedGPUs(gresUsed string) map[string]int {
	counts := map[string]int{}
	for _, match := range sharedGres.FindAllStringSubmatch(gresUsed, -1) {
		model, count, detail := strings.TrimPrefix(match[1], "(null)"), job.Number(match[2]), match[3]
		// Slurm 22.05 counts cards, as in shard:2(IDX:0-1). Later ones count shards, and list each card's, as in shard:3(3/4,0/4).
		// With no list, each shard may be on a card of its own.
		if count > 0 && strings.Contains(detail, "/") {
			isUnused := func(card string) bool { return strings.HasPrefix(card, "0/") }
			count = max(len(slices.DeleteFunc(strings.Split(detail, ","), isUnused)), 1)
		}
		counts[model] += count
	}
	return counts
}

// A gresQuery asks for the cluster's name for a model of card, in a list of partitions or, with "", in all.
type gresQuery struct{ partitions, model string }

func (b *Backend) gresType(ctx context.Context, host hostconn.Host, query gresQuery) (string, error) {
	b.mu.Lock()
	name, known := b.gresTypes[query]
	b.mu.Unlock()
	if known || query.model == "" {
		return name, nil
	}
	partitions, err := listPartitions(ctx, host)
	if err != nil {
		return "", err
	}
	name, err = query.answer(partitions)
	if err != nil {
		return "", err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gresTypes[query] = name
	return name, nil
}

func (q gresQuery) answer(partitions []gpuprobe.Partition) (string, error) {
	var all, similar []string
	for _, p := range partitions {
		isWanted := q.partitions == "" || slices.Contains(strings.Split(q.partitions, ","), p.Name)
		if !isWanted || p.Model == "" || slices.Contains(all, p.Model) {
			continue
		}
		if strings.EqualFold(p.Model, q.model) {
			return p.Model, nil
		}
		all = append(all, p.Model)
		if strings.Contains(strings.ToLower(p.Model), strings.ToLower(q.model)) {
			similar = append(similar, p.Model)
		}
	}
	switch {
	case len(similar) == 1:
		return similar[0], nil
	case len(similar) > 1:
		return "", hint.Usage(fmt.Errorf("%q fits more than one of the cluster's types of card", q.model),
			"name one of %s", strings.Join(similar, ", "))
	case len(all) == 0:
		return "", hint.Usage(errors.New("the cluster does not tell its cards' models there"),
			"leave the model out, and choose a partition or a --constraint under [slurm]")
	}
	return "", hint.Usage(fmt.Errorf("the cluster has no card like %q there", q.model), "it has %s", strings.Join(all, ", "))
}
