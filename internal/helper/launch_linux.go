package helper

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/notify"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

const (
	// yieldTimeout is how long a low job's supervisor has to begin yielding.
	yieldTimeout = 15 * time.Second
	// settleTimeout is how long a card may still look busy after the job that has yielded it.
	settleTimeout = 5 * time.Second
)

// launch serves protocol.CommandLaunch.
func launch(dirs hostdir.Dirs, _ []string) error {
	client := protocol.Greet(os.Stdin, os.Stdout)
	request, err := protocol.Receive[protocol.LaunchRequest](client)
	if err != nil {
		return err
	}
	var slow *time.Timer
	if request.StartsAtOnce {
		slow = time.AfterFunc(protocol.PromptClaim, func() { protocol.Send(client, protocol.Claimed{IsSlow: true}) })
	}
	admission, err := claimFor(dirs, request, client)
	isPrompt := slow != nil && slow.Stop()
	warnings := append(notify.Warnings(request.Notify), admission.Snapshot.Warnings...)
	reply := protocol.Claimed{IsStarting: isPrompt, Warnings: warnings, Failure: protocol.FailureOf(err)}
	for _, j := range admission.Jobs {
		reply.Assignments = append(reply.Assignments, j.Spec.Assigned)
	}
	protocol.Send(client, reply)
	if err != nil {
		return nil
	}
	if !isPrompt && !hasGo(client) {
		admission.Release()
		return nil
	}
	var starting sync.WaitGroup
	for _, j := range admission.Jobs {
		starting.Go(func() { handOver(dirs, j, request, client) })
	}
	starting.Wait()
	return nil
}

func hasGo(client *protocol.Client) bool {
	_, err := protocol.Receive[protocol.Go](client)
	return err == nil
}

func claimFor(dirs hostdir.Dirs, request protocol.LaunchRequest, client *protocol.Client) (admit.Admission, error) {
	specs := request.Specs
	if len(specs) == 0 {
		return admit.Admission{}, errors.New("the request has no job")
	}
	for _, spec := range specs {
		if err := spec.Check(); err != nil {
			return admit.Admission{}, err
		}
	}
	// A container goes on without its supervisor.
	if specs[0].Kind() == job.KindProcess || specs[0].MayStartLater() {
		if err := detach.CheckSurvival(dirs.Login); err != nil {
			return admit.Admission{}, protocol.Fail(protocol.HostFault, err)
		}
	}
	if specs[0].Queued != nil {
		specs[0].Assigned.Name = specs[0].Name
		return admit.Admission{Jobs: []admit.Job{{Spec: specs[0]}}}, nil
	}
	ticket := placement.TicketOf(cmp.Or(request.Ticket, specs[0].ID), specs[0], len(specs))
	ticket.Together = request.AllOrNone
	return admitAfterYields(dirs, client, admit.Request{
		Spec: specs[0], Count: len(specs), AllOrNone: request.AllOrNone, Probe: request.Probe, LockTimeout: request.LockTimeout,
		Ticket: ticket, IsPatient: true,
		Next: func(job.Assignment) (job.Spec, bool) {
			next := specs[0]
			specs = specs[1:]
			return next, true
		},
	})
}

// admitAfterYields holds a ticket for as long as the jobs wait only for low ones to make room.
func admitAfterYields(dirs hostdir.Dirs, client *protocol.Client, request admit.Request) (admit.Admission, error) {
	ctx := context.Background()
	admission, err := admit.Admit(ctx, dirs, admit.ThisHost{}, request)
	if err == nil || len(admission.Plan.Yield) == 0 {
		return admission, err
	}
	since := time.Now()
	for _, held := range admission.Snapshot.Queue.Tickets {
		if held.ID == request.Ticket.ID {
			since, request.Ticket.Submitted = held.Since, held.Submitted
		}
	}
	waiter := admit.NewWaiter(dirs, admit.ThisHost{}, since)
	defer waiter.Leave()
	askedAt, yieldedAt := time.Now(), time.Now()
	for {
		protocol.Send(client, protocol.Claimed{Waiting: "a low job is yielding its GPUs"})
		admission, err = waiter.Admit(ctx, request)
		if protocol.KindOf(err) != protocol.NoRoom || !request.IsPatient {
			return admission, err
		}
		if len(admission.Plan.Yield) > 0 {
			yieldedAt = time.Now()
		}
		if !admission.IsYielding() && time.Since(askedAt) > yieldTimeout || time.Since(yieldedAt) > settleTimeout {
			request.IsPatient = false // one more try, for what there is
		}
		if admission.IsYielding() {
			askedAt = time.Now()
		}
		for !waiter.HasNews() {
			select {
			case <-client.Gone():
				return admit.Admission{}, protocol.ErrClientGone
			case <-time.After(admit.PollInterval):
			}
		}
	}
}

// handOver gives a job and its claim, unless it is queued, to a supervisor, and passes that one's reports on.
func handOver(dirs hostdir.Dirs, j admit.Job, request protocol.LaunchRequest, client *protocol.Client) {
	fail := func(failure string) {
		protocol.Send(client, protocol.Report{ID: j.Spec.ID, Start: &job.Start{Failure: failure}})
	}
	var output io.ReadCloser
	order := supervisorOrder{Spec: j.Spec, Probe: request.Probe, Notify: request.Notify}
	start := func(files []*os.File) error {
		input, err := json.Marshal(order)
		if err != nil {
			return err
		}
		output, err = detach.Start(dirs, detach.Command{Args: []string{commandSupervise, j.Spec.ID}, Input: input, Files: files})
		return err
	}
	var err error
	if j.Claim == nil {
		err = start(nil)
	} else {
		order.Claim = new(j.Claim.Text())
		err = j.Claim.HandOver(start)
	}
	if err != nil {
		fail(err.Error())
		return
	}
	defer output.Close()
	var complaints strings.Builder
	hasBegun := false
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var report protocol.Report
		if json.Unmarshal(lines.Bytes(), &report) != nil {
			complaints.WriteString(lines.Text() + "\n")
			continue
		}
		hasBegun = true
		protocol.Send(client, report)
		if report.Start != nil {
			return
		}
	}
	// Once a supervisor has begun, its silence leaves the start unknown.
	if !hasBegun {
		fail("the job's supervisor did not start: " + cmp.Or(strings.TrimSpace(complaints.String()), "it was killed"))
	}
}
