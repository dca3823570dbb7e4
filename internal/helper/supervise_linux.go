package helper

import (
	"context"
	"encoding/json"
	"os"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/helper/swap"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// commandSupervise is how launch calls the helper for each job. The job's id follows, for whoever looks at ps.
const commandSupervise = "supervise"

// failureLines is how much of a failed start's output a client gets.
const failureLines = 15

// A supervisorOrder is the stdin of commandSupervise. The claim's file is inherited.
type supervisorOrder struct {
	Spec  job.Spec      `json:"spec"`
	Claim hostdir.Claim `json:"claim"`
}

func supervise(dirs hostdir.Dirs, _ []string) error {
	file := detach.InheritedFile(0)
	var order supervisorOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return err
	}
	ctx := context.Background()
	spec := order.Spec
	held := claim.Adopt(dirs, order.Claim, file)
	defer held.Release()
	report := func(r protocol.Report) {
		r.ID = spec.ID
		_ = json.NewEncoder(os.Stdout).Encode(r) // the job goes on without a client
	}

	report(protocol.Report{})
	if spec.Replace != nil {
		superviseSwap(ctx, dirs, spec, held, report)
		return nil
	}
	running, err := startJob(ctx, dirs, spec, held)
	if err != nil {
		held.Release()
		report(protocol.Report{Start: &job.Start{Failure: supervisor.LastLines(err.Error(), failureLines)}})
	} else {
		report(protocol.Report{Start: &running.Start})
	}
	detach.CloseOutput()

	hasFailed := err != nil
	if running != nil {
		defer running.Tidy(ctx)
		exit, _ := running.Wait() // an end that cannot be told is lost, and so a failure
		hasFailed = exit.State() == job.Failed
	}
	// Whoever stops a rank sees to the others.
	if hasFailed && spec.Peers != nil {
		supervisor.HaltPeers(ctx, *spec.Peers)
	}
	return nil
}

func startJob(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, held *claim.Claim) (*supervisor.Job, error) {
	rt, err := supervisor.RuntimeOf(dirs, spec)
	if err != nil {
		return nil, err
	}
	return supervisor.Start(ctx, spec, rt, held)
}

// superviseSwap supervises whichever container a swap leaves running.
func superviseSwap(ctx context.Context, dirs hostdir.Dirs, spec job.Spec, held *claim.Claim, report func(protocol.Report)) {
	result, survivor := swap.Run(ctx, dirs, spec, held, func(step string) { report(protocol.Report{Step: step}) })
	report(protocol.Report{Start: &job.Start{Swap: &result}})
	detach.CloseOutput()
	if survivor != nil {
		_, _ = supervisor.Adopt(ctx, survivor, held, spec.Timeout).Wait() // Docker has the record of its end
	}
}
