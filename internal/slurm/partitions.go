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

// A Partition counts the cards of one model in one partition.
type Partition = gpuprobe.Partition

// Partitions returns those that the login can see: the default one, and then the others by name.
func Partitions(ctx context.Context, host hostconn.Host) ([]Partition, error) {
	out, err := host.Run(ctx, script(host, sh.Script{
		Name: "sinfo",
		Text: "slurm env -u SINFO_PARTITION -u SINFO_FORMAT sinfo --noheader --Node --Format=Partition:200,Available:20,NodeHost:300,StateLong:40,Gres:1000,GresUsed:1000",
	}))
	if err != nil {
		return nil, explainSilence(err)
	}
	return parsePartitions(string(out)), nil
}

func parsePartitions(text string) []Partition {
	var partitions []Partition
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		if len(f) < 5 {
			continue
		}
		name, isDefault := strings.CutSuffix(f[0], "*")
		// A node that is powered down or up comes back by itself. One with no CPU left takes no job.
		state := strings.TrimRight(f[3], "~#!%-+")
		isOpen := f[1] == "up" && (state == "idle" || state == "mixed" || state == "completing")
		total, used := countGPUs(f[4]), countGPUs(strings.Join(f[5:], ""))
		if len(total) == 0 {
			total[""] = 0
		}
		for _, model := range slices.Sorted(maps.Keys(total)) {
			i := slices.IndexFunc(partitions, func(p Partition) bool { return p.Name == name && p.Model == model })
			if i < 0 {
				i, partitions = len(partitions), append(partitions, Partition{Name: name, Default: isDefault, Model: model})
			}
			if partitions[i].Total += total[model]; isOpen {
				partitions[i].Free += max(total[model]-usedOf(model, total, used), 0)
			}
		}
	}
	// sinfo sorts by node, and the partitions of one node come in any order.
	slices.SortFunc(partitions, comparePartitions)
	// A partition's nodes without cards need a row only if it has no others.
	all := slices.Clone(partitions)
	return slices.DeleteFunc(partitions, func(p Partition) bool {
		return p.Total == 0 && slices.ContainsFunc(all, func(other Partition) bool { return other.Name == p.Name && other.Total > 0 })
	})
}

func comparePartitions(a, b Partition) int {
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

var gpuGres = regexp.MustCompile(`(?:^|,)gpu:(?:([^:,]+):)?(?:no_consume:)?(\d{1,6})\b`)

var gresDetail = regexp.MustCompile(`\((?:S|IDX):[^)]*\)`)

// countGPUs reads a list such as gpu:a100:4(S:0-1),mps:400 by type.
func countGPUs(gres string) map[string]int {
	counts := map[string]int{}
	for _, m := range gpuGres.FindAllStringSubmatch(gresDetail.ReplaceAllString(gres, ""), -1) {
		if m[1] == "(null)" || m[1] == "no_consume" {
			m[1] = ""
		}
		counts[m[1]] += job.Number(m[2])
	}
	return counts
}

// GresType returns the cluster's name for a model of card, in a list of partitions or in all.
func GresType(ctx context.Context, host hostconn.Host, partition, model string) (string, error) {
	if model == "" {
		return "", nil
	}
	partitions, err := Partitions(ctx, host)
	if err != nil {
		return "", err
	}
	var all, alike []string
	for _, p := range partitions {
		if p.Model == "" || slices.Contains(all, p.Model) || partition != "" && !slices.Contains(strings.Split(partition, ","), p.Name) {
			continue
		} else if strings.EqualFold(p.Model, model) {
			return p.Model, nil
		} else if all = append(all, p.Model); strings.Contains(strings.ToLower(p.Model), strings.ToLower(model)) {
			alike = append(alike, p.Model)
		}
	}
	switch {
	case len(alike) == 1:
		return alike[0], nil
	case len(alike) > 1:
		return "", hint.Usage(fmt.Errorf("%q fits more than one of the cluster's types of card", model), "name one of %s", strings.Join(alike, ", "))
	case len(all) == 0:
		return "", hint.Usage(errors.New("the cluster does not tell its cards' models there"), "leave the model out, and choose a partition or a --constraint under [slurm]")
	}
	return "", hint.Usage(fmt.Errorf("the cluster has no card like %q there", model), "it has %s", strings.Join(all, ", "))
}
