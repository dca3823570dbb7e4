package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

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
	files := slices.Concat(moved("linked", frozen.ReadOnly), moved("copied", frozen.Writable))
	result, err := s.upload(ctx, s.Dir(), "files", files, progress)
	if err != nil {
		return result, err
	}
	return result, s.freeze(ctx, s.orderFor(frozen))
}

func (s *Stage) orderFor(frozen Frozen) protocol.Freeze {
	code := codeDigest(slices.Concat(frozen.ReadOnly, frozen.Writable), s.folders.ProjectDir)
	git, patch := frozen.Git.Wait()
	return protocol.Freeze{Code: code, Outputs: s.inProject(frozen.Outputs), Git: git, Patch: job.Text(patch)}
}

func (s *Stage) inProject(outputs []string) (names []string) {
	for _, output := range outputs {
		names = append(names, strings.TrimPrefix(output, s.folders.ProjectDir))
	}
	return names
}

// OpenFrozen is Open and Freeze. If the files are those that the project has frozen last on
// the host, that takes one round trip and no upload. frozenIn may be called twice. After an error there may be a stage to close.
func OpenFrozen(ctx context.Context, host hostconn.Host, key string, frozenIn func(*Stage) Frozen, progress Progress) (*Stage, error) {
	// The order is the same wherever the project's folder is, which only the host can tell.
	anywhere := &Stage{folders: job.Stage{ProjectDir: "/\x00"}}
	var reuse *protocol.Freeze
	if frozen := frozenIn(anywhere); len(frozen.ReadOnly) == 0 || len(frozen.Writable) == 0 { // a version does not tell them apart
		reuse = new(anywhere.orderFor(frozen))
		reuse.IsReadOnly = len(frozen.Writable) == 0
	}
	s, isReused, err := open(ctx, host, key, reuse)
	if err == nil && !isReused {
		_, err = s.Freeze(ctx, frozenIn(s), progress)
	}
	return s, err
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

// codeDigest names a version of the code by its paths, modes and contents. It is the same on
// every host, since it leaves projectDir out of the links to lasting folders.
func codeDigest(files []transfer.File, projectDir string) string {
	lines := make([]string, len(files))
	for i, file := range files {
		lines[i] = fmt.Sprintf("%q %q\n", file.Path, strings.ReplaceAll(file.Digest(), projectDir, ""))
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "")))
	return hex.EncodeToString(sum[:16])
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
