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

	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// launch serves protocol.CommandLaunch.
func launch(dirs hostdir.Dirs, _ []string) error {
	client := protocol.Greet(os.Stdin, os.Stdout)
	request, err := protocol.Receive[protocol.LaunchRequest](client)
	if err != nil {
		return err
	}
	admission, err := claimFor(dirs, request)
	reply := protocol.Claimed{Warnings: admission.Snapshot.Warnings, Failure: protocol.FailureOf(err)}
	for _, j := range admission.Jobs {
		reply.Assignments = append(reply.Assignments, j.Spec.Assigned)
	}
	protocol.Send(client, reply)
	if err != nil {
		return nil
	}
	if _, err := protocol.Receive[protocol.Go](client); err != nil {
		admission.Release()
		return nil
	}
	var starting sync.WaitGroup
	for _, j := range admission.Jobs {
		starting.Go(func() { handOver(dirs, j, client) })
	}
	starting.Wait()
	return nil
}

func claimFor(dirs hostdir.Dirs, request protocol.LaunchRequest) (admit.Admission, error) {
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
	if specs[0].Kind() == job.KindProcess {
		if err := detach.CheckSurvival(dirs.Login); err != nil {
			return admit.Admission{}, protocol.Fail(protocol.HostFault, err)
		}
	}
	return admit.Admit(context.Background(), dirs, admit.ThisHost{}, admit.Request{
		Spec: specs[0], Count: len(specs), AllOrNone: request.AllOrNone, Probe: request.Probe, LockTimeout: request.LockTimeout,
		Next: func(job.Assignment) (job.Spec, bool) {
			next := specs[0]
			specs = specs[1:]
			return next, true
		},
	})
}

// handOver gives a job and its claim to a supervisor, and passes that one's reports on.
func handOver(dirs hostdir.Dirs, j admit.Job, client *protocol.Client) {
	fail := func(failure string) {
		protocol.Send(client, protocol.Report{ID: j.Spec.ID, Start: &job.Start{Failure: failure}})
	}
	var output io.ReadCloser
	text := j.Claim.Text()
	err := j.Claim.HandOver(func(file *os.File) error {
		order, err := json.Marshal(supervisorOrder{j.Spec, text})
		if err != nil {
			return err
		}
		output, err = detach.Start(dirs, detach.Command{Args: []string{commandSupervise, j.Spec.ID}, Input: order, Files: []*os.File{file}})
		return err
	})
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
