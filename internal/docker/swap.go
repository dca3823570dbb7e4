package docker

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed copy.sh
	copyScript string
	//go:embed swap.sh
	swapScript string
)

// ErrSwapUnderWay says that someone else is replacing the container.
var ErrSwapUnderWay = hint.With(errors.New("another rollout of that name is under way here"), "run it again when that one has ended")

// A Swap puts a new container in the place of the one that has its name.
type Swap struct {
	Spec    Spec
	New     Instance
	ImageID string // that New.Image must still have
	Unseen  []string

	Old        job.Job // zero if there is none
	DiscardOld bool    // remove it after a success, where it would stay as an ended job

	Ready                     string // sh, run in the container
	ReadyTimeout, StopTimeout time.Duration
}

// Script returns the script for a claim's keeper. Parse reads its report.
func (s Swap) Script() sh.Script {
	script := s.Spec.Script(s.New, OutlastScript+copyScript+swapScript)
	unseen, oldJob := "", ""
	for _, source := range s.Unseen {
		unseen += source + "\n"
	}
	if safeID.MatchString(s.Old.ID) {
		oldJob = s.Old.ID
	}
	script.Name, script.Vars = "swap", append(script.Vars, []sh.Var{
		{Name: "job_id", Value: s.New.Labels.Job}, {Name: "name", Value: s.New.Labels.Name}, {Name: "image_id", Value: s.ImageID},
		{Name: "old", Value: s.Old.Handle}, {Name: "old_job", Value: oldJob}, sh.Flag("discard_old", s.DiscardOld),
		{Name: "unseen", Value: unseen}, {Name: "ready", Value: s.Ready},
		{Name: "ready_timeout", Value: strconv.FormatInt(int64(s.ReadyTimeout/tick), 10)},
		{Name: "stop_timeout", Value: strconv.Itoa(int(math.Ceil(s.StopTimeout.Seconds())))},
	}...)
	return script
}

// CallOff makes the script go back to the old container, unless the new one gets ready first.
func (s Swap) CallOff(ctx context.Context, host hostconn.Host) error {
	_, err := host.Run(ctx, host.Script(sh.Script{
		Name: "calling off", Text: `umask 0 && mkdir -p "$shared_dir/rollouts/$1/$2"`, Args: []string{s.New.Labels.Name, s.New.Labels.Job},
	}))
	return err
}

// tick is the resolution of /proc/uptime, the one clock of a host that cannot be set.
const tick = 10 * time.Millisecond

// Swapped is how a swap ended.
type Swapped struct {
	// Running is new, untouched (the old one, never stopped), old (started again), none or unknown.
	Running   string
	Container string // the id of a new or restarted one
	Copied    bool   // the old one was removed, and this is its like

	Stop, Start, Ready *float64 // seconds; nil for a phase that did not come to its end
}

// Parse reads the script's report, and returns why the swap failed if it did.
func (s Swap) Parse(report string) (Swapped, error) {
	head, said, _ := strings.Cut(report, "\n")
	fields := strings.Fields(head)
	if len(fields) != 8 {
		return Swapped{Running: "unknown"}, hint.With(fmt.Errorf("the host's report cannot be read: %q", head), "'fleet ps' shows what runs there")
	}
	seconds := func(ticks string) *float64 {
		n, err := strconv.Atoi(ticks)
		if err != nil || n < 0 {
			return nil
		}
		return new(float64(n) / float64(time.Second/tick))
	}
	return Swapped{
		Running: fields[1], Container: strings.TrimPrefix(fields[2], "-"), Copied: fields[7] != "-",
		Stop: seconds(fields[3]), Start: seconds(fields[4]), Ready: seconds(fields[5]),
	}, s.explain(fields[0], fields[6], strings.TrimSpace(s.Spec.Redact(said)))
}

func (s Swap) explain(fault, exitCode, said string) error {
	name := s.New.Labels.Name
	var what string
	next := "'fleet logs " + name + "' shows all its output"
	switch fault {
	case "-":
		return nil
	case "taken":
		return ErrSwapUnderWay
	case "interrupted":
		return context.Canceled
	case "blind":
		what, next = "Docker stopped answering during the swap", "the cards stay claimed; when Docker is back, 'fleet ps' shows what runs"
	case "lock":
		what, next = "cannot lock the name "+name, "/var/tmp/fleet/rollouts must be a folder of mode 0777"
	case "moved":
		what, next = s.New.Image+" became another image during the rollout", "run it again, or name the image by its digest"
	case "copy":
		what, next = "the old container removes itself when it stops, and Docker would not make another like it", "stop it with --stop, and roll out again"
	case "stop":
		what, next = "the old container would not stop", "try 'docker stop "+name+"' on the host"
	case "stopped":
		what, next = "the new container was stopped before it was ready", "roll out again"
	case "unready":
		what, next = fmt.Sprintf("the new container was not ready in %s", s.ReadyTimeout), next+"; --ready-timeout waits longer"
	case "died":
		if what = "the new container ended with exit code " + exitCode; exitCode == "-" {
			what, next = "the new container ended, and removed itself", "take --rm out of docker_args to keep its output"
		}
	default:
		what, next = "Docker would not "+fault+" the new container", "correct its keys or flags, and roll out again"
		if lacksToolkit(said) {
			next = installToolkit
		}
	}
	return hint.With(errors.New(strings.TrimSuffix(what+":\n"+said, ":\n")), "%s", next)
}
