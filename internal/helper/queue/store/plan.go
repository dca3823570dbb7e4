//go:build linux

package store

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/spool"
)

// PlanLocation returns where the batch's plan is, as far as this spool knows.
func (s *Spool) PlanLocation() *spool.PlanLocation {
	return spool.ParsePlanLocation(firstLine(s.path(planLocationFile)))
}

// SetPlanLocation tells the spool where the plan is.
func (s *Spool) SetPlanLocation(location spool.PlanLocation) error {
	return s.update(planLocationFile, location.String()+"\n")
}

// AddToPlan appends to the plan, and returns when that is on disk. Readers take the first line for a task and Seq.
func (s *Spool) AddToPlan(transfers []spool.Transfer) error {
	var lines strings.Builder
	lines.WriteString("\n") // ends a line that a power cut has left half written
	for _, transfer := range transfers {
		lines.WriteString(transfer.String() + "\n")
	}
	if err := appendText(s.path(planFile), lines.String()); err != nil {
		return err
	}
	if err := atomicfile.Sync(s.path(planFile)); err != nil {
		return err
	}
	return atomicfile.Sync(s.Dir)
}

// PlanSize returns how many bytes the plan has. Those that it has under the spool's lock are on disk, and stay.
func (s *Spool) PlanSize() (int64, error) {
	info, err := os.Stat(s.path(planFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// ReadPlan calls visit for the transfers between two of the plan's sizes.
func (s *Spool) ReadPlan(from, to int64, visit func(spool.Transfer)) error {
	if from >= to {
		return nil
	}
	return eachLine(s.path(planFile), from, to, func(line string) error {
		if transfer, ok := spool.ParseTransfer(line); ok {
			visit(transfer)
		}
		return nil
	})
}
