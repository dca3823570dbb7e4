package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

// checkCards names the host's cards, and says which of them fleet does not give out.
func (c *checker) checkCards(ctx context.Context) Check {
	for _, needed := range []Layer{LayerDocker, LayerDriver, LayerClaims} {
		if c.Of(needed).State == Failed {
			return Check{State: Skipped}
		}
	}
	options := c.host.ProbeOptions(hosts.ProbeOptions{NoLinks: true})
	options.AllowGPUs = nil // what the user has left out is no problem
	snapshot, err := c.host.Backend.Probe(ctx, c.conn, options)
	switch {
	case err != nil:
		return checkOf(err)
	case len(snapshot.GPUs) == 0:
		return Check{State: Absent}
	}
	check := checkOf(nil)
	if problems := problemsOf(snapshot.GPUs); len(problems) > 0 {
		check = warning(strings.Join(problems, "; "), "fleet gives out no such card")
	}
	check.Found = modelsOf(snapshot.GPUs)
	return check
}

// A cardGroup has the indexes of the cards of which there is the same to say.
type cardGroup struct {
	text    string
	indexes []int
}

// groupCards leaves out the GPUs that are split into slices, and the cards for which describe returns "".
func groupCards(gpus []gpuprobe.GPU, describe func(gpuprobe.GPU) string) (groups []cardGroup) {
	places := map[string]int{}
	for _, gpu := range gpus {
		text := describe(gpu)
		if text == "" || len(gpu.Slices) > 0 {
			continue
		}
		if _, isKnown := places[text]; !isKnown {
			places[text] = len(groups)
			groups = append(groups, cardGroup{text: text})
		}
		group := &groups[places[text]]
		group.indexes = append(group.indexes, gpu.Index)
	}
	return groups
}

func modelsOf(gpus []gpuprobe.GPU) string {
	var models []string
	for _, group := range groupCards(gpus, modelOf) {
		models = append(models, fmt.Sprint(len(group.indexes), " x ", group.text))
	}
	return strings.Join(models, ", ")
}

func modelOf(gpu gpuprobe.GPU) string {
	switch {
	case gpu.Slice != "":
		return "MIG slice"
	case gpu.Model == "":
		return "card"
	}
	return gpu.Model
}

func problemsOf(gpus []gpuprobe.GPU) (problems []string) {
	problemOf := func(gpu gpuprobe.GPU) string {
		if gpu.State == gpuprobe.Unknown || gpu.State == gpuprobe.Unusable {
			return fmt.Sprintf("is %s: %s", gpu.State, gpu.Reason)
		}
		return ""
	}
	for _, group := range groupCards(gpus, problemOf) {
		problems = append(problems, "GPU "+job.JoinIndexes(group.indexes)+" "+group.text)
	}
	return problems
}
