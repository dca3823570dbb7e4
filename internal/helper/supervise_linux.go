package helper

import (
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/helper/swap"
	"github.com/fleet/fleet/internal/helper/waiting"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// commandSupervise is how launch calls the helper for each job. The job's id follows, for whoever looks at ps.
const commandSupervise = "supervise"

// failureLines is how much of a failed start's output a client gets.
const failureLines = 15

// A supervisorOrder is the stdin of commandSupervise. With a Claim, its files are inherited.
type supervisorOrder struct {
	Spec   job.Spec         `json:"spec"`
	Claim  *hostdir.Claim   `json:"claim,omitempty"`
	Probe  gpuprobe.Options `json:"probe"`
	Notify job.Notify       `json:"notify,omitzero"`
}

func supervise(dirs hostdir.Dirs, _ []string) error {
	var order supervisorOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return err
	}
	ctx := context.Background()
	var held *claim.Claim
	if order.Claim != nil {
		held = claim.Inherit(dirs, *order.Claim)
		defer held.Release()
	}
	report := func(r protocol.Report) {
		r.ID = order.Spec.ID
		_ = json.NewEncoder(os.Stdout).Encode(r) // the job goes on without a client
	}
	report(protocol.Report{})
	if order.Spec.Replace != nil {
		superviseSwap(ctx, dirs, order.Spec, held, report)
		return nil
	}

	var once sync.Once
	reportStart := func(start job.Start) {
		once.Do(func() {
			if start.Failure != "" && held != nil {
				held.Release()
			}
			start.Failure = supervisor.LastLines(start.Failure, failureLines)
			report(protocol.Report{Start: &start})
			detach.CloseOutput()
		})
	}
	ended, err := superviseJob(ctx, dirs, order, held, reportStart)
	if err != nil {
		reportStart(runtime.FailedStart(err))
		haltPeers(ctx, order.Spec)
	}
	if ended.State.Ended() { // last of all, when the job holds nothing
		sendNews(dirs, order.Notify, ended)
	}
	return nil
}

// superviseJob returns the job when it is over, or the zero Job if its end is not this host's to tell. An error says that it did not start.
func superviseJob(
	ctx context.Context, dirs hostdir.Dirs, order supervisorOrder, held *claim.Claim, reportStart func(job.Start),
) (ended job.Job, err error) {
	spec, results, err := supervisor.OpenResults(dirs, order.Spec)
	if err != nil {
		return ended, err
	}
	defer results.Close()
	if spec.MayStartLater() {
		j, err := waiting.Enlist(dirs, spec, order.Probe)
		if err != nil {
			return ended, err
		}
		defer j.Close()
		j.OnWarning = func(placed job.Spec, text string) { sendWarning(order.Notify, placed, text) }
		return j.Run(ctx, held, reportStart), nil
	}
	running, err := startJob(ctx, dirs, spec, held)
	if err != nil {
		return ended, err
	}
	running.OnWarning(func(text string) { sendWarning(order.Notify, spec, text) })
	reportStart(running.Start)
	defer running.Tidy(ctx)
	exit, err := running.Wait() // an end that cannot be told is lost, and so a failure
	if exit.State() == job.Failed {
		haltPeers(ctx, spec)
	}
	if err != nil && !order.Notify.IsZero() {
		exit = running.Await(ctx)
	}
	return running.Describe(exit), nil
}

// haltPeers is for a rank that has failed. Whoever stops one sees to the others.
func haltPeers(ctx context.Context, spec job.Spec) {
	if spec.Peers != nil {
		supervisor.HaltPeers(ctx, *spec.Peers)
	}
}

func startJob(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, held *claim.Claim) (*supervisor.Job, error) {
	rt, err := supervisor.RuntimeOf(dirs, spec)
	if err != nil {
		return nil, err
	}
	return supervisor.Start(ctx, dirs, spec, rt, held)
}

// superviseSwap supervises whichever container a swap leaves running.
func superviseSwap(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, held *claim.Claim, report func(protocol.Report)) {
	result, survivor := swap.Run(ctx, dirs, spec, held, func(step string) { report(protocol.Report{Step: step}) })
	report(protocol.Report{Start: &job.Start{Swap: &result}})
	detach.CloseOutput()
	if survivor != nil {
		_, _ = supervisor.Adopt(ctx, dirs, spec, survivor, held, time.Now()).Wait() // Docker has the record of its end
	}
}
