package workspace

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/gitstate"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostconn"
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

// Code is a project as the jobs of one launch get it, in one folder.
type Code struct {
	Files      []transfer.File
	IsReadOnly bool
	// Outputs are the paths of the project that lead to lasting folders, in the way that a job of Kind needs.
	Outputs []string
	Kind    string
	Git     *gitstate.Reading // may be nil
}

// filesIn returns the files with the ways to the lasting folders, if those lie in projectDir.
func (c Code) filesIn(projectDir string) []transfer.File {
	files := slices.Clone(c.Files)
	for _, output := range c.Outputs {
		files = append(files, wayTo(projectDir+outputPath(output), output, c.Kind))
	}
	return files
}

// OpenFrozen is Open and Freeze. If the files differ little from those that the project has frozen last on the host,
// that takes one round trip and no upload.
func OpenFrozen(ctx context.Context, host hostconn.Host, key string, code Code, progress Progress) (*Stage, error) {
	files := code.filesIn("")
	list := listOf(files, "")
	sent := sentListOf(host.Target().Name, key)
	earlier := sent.load()
	reuse := protocol.Reuse{Changes: earlier.changesTo(list, files), IsReadOnly: code.IsReadOnly}
	reuse.Freeze = orderFor(list, code.Git)
	for _, output := range code.Outputs {
		reuse.Outputs = append(reuse.Outputs, outputPath(output))
	}
	s, isReused, err := open(ctx, host, key, &reuse)
	if err != nil {
		return nil, err
	}
	if !isReused {
		if err := s.freezeCode(ctx, code, reuse.Freeze, progress); err != nil {
			clock.CleanUp(ctx, s.Close)
			return nil, err
		}
	}
	if isReused && reuse.Changes.From != "" {
		host.Logf("sent %d files as changes to the latest version", len(reuse.Changes.Files))
	}
	if earlier != list {
		_ = sent.save(list) // it only saves time
	}
	return s, nil
}

func (s *Stage) freezeCode(ctx context.Context, code Code, order protocol.Freeze, progress Progress) error {
	frozen := Frozen{Writable: code.filesIn(s.folders.ProjectDir)}
	if code.IsReadOnly {
		frozen = Frozen{ReadOnly: frozen.Writable}
	}
	if _, err := s.uploadFrozen(ctx, frozen, progress); err != nil {
		return err
	}
	return s.freeze(ctx, order)
}

// A Version is one of the code that a host keeps from an earlier upload.
type Version struct {
	Code  string
	Git   *job.Git
	Patch []byte
}

// Restore is Freeze for files that the host has already. outputs are from OutputDir.
func (s *Stage) Restore(ctx context.Context, v Version, outputs []string) error {
	return s.freeze(ctx, protocol.Freeze{Code: v.Code, Outputs: s.inProject(outputs), IsKept: true, Git: v.Git, Patch: job.Text(v.Patch)})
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

// A Writable is a path among the frozen files that a container is to write to.
type Writable struct {
	Path string
	User string // from OtherUser; "" opens only the folders
}

// OtherUser returns the user of a container's USER[:GROUP], or "" for root, who needs no rights.
func OtherUser(setting string) string {
	user, _, _ := strings.Cut(setting, ":")
	if user == "0" || user == "root" {
		return ""
	}
	return user
}

// MakeWritable gives each user the login's rights to a path. The folders above keep other logins out.
func (s *Stage) MakeWritable(ctx context.Context, paths []Writable) error {
	if len(paths) == 0 {
		return nil
	}
	var order protocol.Order
	for _, p := range paths {
		order.MakeWritable = append(order.MakeWritable, protocol.Writable{Path: job.Text(p.Path), User: p.User})
	}
	return s.helper.do(ctx, call{name: "opening the mounts", timeout: filesTimeout, order: order})
}
