package slurm

import (
	"context"
	"regexp"
	"strings"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/sh"
)

// The fields of a line of pendingScript. The name comes last, since it may hold anything.
const (
	fieldID = iota
	fieldIndexes
	fieldUser
	fieldNice
	fieldSubmitted
	fieldNodes
	fieldTasks
	fieldPerJob
	fieldPerNode
	fieldPerTask
	fieldReason
	fieldName
	fieldCount
)

const pendingScript = "ask_squeue --states=PENDING --sort=-p,i --Format='ArrayJobID:|,ArrayTaskID:|,UserName:|,Nice:|,SubmitTime:|," +
	"NumNodes:|,NumTasks:|,tres-per-job:|,tres-per-node:|,tres-per-task:|,Reason:|,Name:'"

// Queue implements backend.Backend. It has the pending jobs of all users that Slurm shows, and an array as one.
func (*Backend) Queue(ctx context.Context, host hostconn.Host, _ gpuprobe.Options) ([]placement.Standing, error) {
	out, err := host.Run(ctx, script(host, sh.Script{Name: "squeue", Text: pendingScript}))
	if err != nil {
		return nil, explainFailure(err)
	}
	return parsePending(string(out)), nil
}

func parsePending(text string) []placement.Standing {
	var queue []placement.Standing
	places := map[string]int{}
	for line := range strings.SplitSeq(text, "\n") {
		f := strings.SplitN(line, "|", fieldCount)
		if len(f) < fieldCount || job.Number(f[fieldID]) <= 0 {
			continue
		}
		count := countIndexes(f[fieldIndexes])
		// Slurm splits off the tasks of an array that it has looked at.
		if place, isListed := places[f[fieldID]]; isListed {
			queue[place].Count += count
			continue
		}
		places[f[fieldID]] = len(queue)
		gpus := max(
			gpusIn(f[fieldPerJob]),
			gpusIn(f[fieldPerNode])*leadingNumber(f[fieldNodes]),
			gpusIn(f[fieldPerTask])*leadingNumber(f[fieldTasks]),
		)
		queue = append(queue, placement.Standing{Reason: f[fieldReason], Ticket: hostdir.Ticket{
			ID: f[fieldID], Name: f[fieldName], User: f[fieldUser], Priority: priorityOf(f[fieldNice]),
			Needs: job.Needs{GPUs: gpus}, Count: count, Since: job.UnixTime(f[fieldSubmitted]),
		}})
	}
	return queue
}

func priorityOf(nice string) job.Priority {
	switch {
	case strings.HasPrefix(nice, "-"):
		return job.High
	case job.Number(nice) > 0:
		return job.Low
	}
	return job.Normal
}

// leadingNumber returns the least of a range such as 2-4, and at least 1.
func leadingNumber(text string) int {
	least, _, _ := strings.Cut(text, "-")
	return max(job.Number(least), 1)
}

var indexRange = regexp.MustCompile(`^(\d{1,9})-(\d{1,9})(?::(\d{1,9}))?$`)

// countIndexes counts a list such as 1,4-20:2%3. A job that is no array has "N/A", which is one.
func countIndexes(list string) (count int) {
	list, _, _ = strings.Cut(list, "%")
	for part := range strings.SplitSeq(list, ",") {
		count++
		if match := indexRange.FindStringSubmatch(part); match != nil {
			first, last, step := job.Number(match[1]), job.Number(match[2]), max(job.Number(match[3]), 1)
			count += max(last-first, 0) / step
		}
	}
	return count
}

// gpuRequest fits gpu, gres:gpu:2, gres/gpu:a100:2 and gres/gpu=2, as the versions of Slurm write them.
var gpuRequest = regexp.MustCompile(`^(?:gres[:/])?gpu(?::[^:=]+)??(?:[:=](\d{1,6}))?$`)

// gpusIn counts the cards in a list of requests.
func gpusIn(requests string) (count int) {
	for request := range strings.SplitSeq(requests, ",") {
		match := gpuRequest.FindStringSubmatch(request)
		switch {
		case match == nil:
		case match[1] == "":
			count++
		default:
			count += job.Number(match[1])
		}
	}
	return count
}
