package workspace

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/gitstate"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
)

// filesTimeout is for an order that works through the frozen files.
const filesTimeout = time.Hour

// A Frozen is what the jobs of one launch mount.
type Frozen struct {
	ReadOnly []transfer.File
	Writable []transfer.File
	Outputs  []string          // from OutputDir
	Git      *gitstate.Reading // of the files; may be nil
}

// Freeze sends the files, and gives them a folder that no later launch changes.
func (s *Stage) Freeze(ctx context.Context, frozen Frozen, progress Progress) (transfer.UploadResult, error) {
	result, err := s.uploadFrozen(ctx, frozen, progress)
	if err != nil {
		return result, err
	}
	order := orderFor(listOf(slices.Concat(frozen.ReadOnly, frozen.Writable), s.folders.ProjectDir), frozen.Git)
	order.Outputs = s.inProject(frozen.Outputs)
	return result, s.freeze(ctx, order)
}

func (s *Stage) uploadFrozen(ctx context.Context, frozen Frozen, progress Progress) (transfer.UploadResult, error) {
	files := slices.Concat(moved("linked", frozen.ReadOnly), moved("copied", frozen.Writable))
	return s.upload(ctx, s.Dir(), "files", files, progress)
}

func orderFor(list fileList, reading *gitstate.Reading) protocol.Freeze {
	git, patch := reading.Wait()
	return protocol.Freeze{Code: list.digest(), Git: git, Patch: job.Text(patch)}
}

func (s *Stage) inProject(outputs []string) (names []string) {
	for _, output := range outputs {
		names = append(names, strings.TrimPrefix(output, s.folders.ProjectDir))
	}
	return names
}

func (s *Stage) freeze(ctx context.Context, order protocol.Freeze) error {
	s.folders.Code, s.folders.Git = order.Code, order.Git
	return s.helper.do(ctx, call{name: "freeze", timeout: filesTimeout, order: protocol.Order{Freeze: &order}})
}

func moved(folder string, files []transfer.File) []transfer.File {
	files = slices.Clone(files)
	for i := range files {
		files[i].Path = path.Join(folder, files[i].Path)
	}
	return files
}

// Keep makes the frozen files last until clean, for jobs that start after Close. It also keeps
// image from being pruned until slot gets another; both may be "".
func (s *Stage) Keep(ctx context.Context, slot, image string) error {
	order := protocol.Order{Keep: &protocol.Keep{Slot: slot, Image: image}}
	return s.helper.do(ctx, call{name: "keeping the upload", timeout: time.Minute, order: order})
}
