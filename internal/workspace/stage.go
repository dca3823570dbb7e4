// Package workspace is the client's side of a project's folders on a host: the stage that a
// launch works in, the frozen files that jobs mount, and what jobs write.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

const (
	openTimeout = 130 * time.Second // a little more than the host waits for its lock
	idTime      = "20060102-150405" // how a deploy's id begins
)

// A Stage is a private folder that the host removes, with the secrets in it,
// when the client closes it, dies or falls silent. It holds one session.
type Stage struct {
	Host hostconn.Host
	// Key is PERSON/PROJECT, which names the project's folder and labels its images.
	Key string

	folders job.Stage
	helper  *helperSession
}

// Key returns the name of a person's project on a host.
func Key(person job.Person, project string) string { return person.Slug() + "/" + job.Slug(project) }

// Expect begins the round trips of an Open that is about to follow.
func Expect(host hostconn.Host) { bootstrap.Expect(host, protocol.CommandStage) }

// Open makes a stage for the project named key. It fails as CheckOrigin does.
func Open(ctx context.Context, host hostconn.Host, key string) (*Stage, error) {
	s, _, err := open(ctx, host, key, nil)
	return s, err
}

func open(ctx context.Context, host hostconn.Host, key string, reuse *protocol.Reuse) (_ *Stage, isReused bool, _ error) {
	host.StartSFTP() // for the upload that may follow
	session, err := bootstrap.Start(ctx, host, protocol.CommandStage)
	if err != nil {
		return nil, false, hostFault{err}
	}
	s := &Stage{Host: host, Key: key, helper: &helperSession{session: session}}
	isReused, err = s.create(ctx, reuse)
	if err != nil {
		session.Close()
		return nil, false, err
	}
	return s, isReused, nil
}

func (s *Stage) create(ctx context.Context, reuse *protocol.Reuse) (isReused bool, _ error) {
	request := protocol.StageRequest{
		Project: s.Key,
		ID:      time.Now().UTC().Format(idTime) + "-" + job.NewID()[:6],
		Origin:  noteOf(s.Host, origin.Match{}),
		Reuse:   reuse,
	}
	staged, err := s.helper.request(ctx, request)
	// Only a folder that the host does not know costs the round trips of a check.
	if err == nil && staged.UnknownOrigin {
		match, mismatch := MatchOrigin(ctx, s.Host)
		if mismatch != nil {
			return false, mismatch
		}
		request.Origin = noteOf(s.Host, match)
		request.Origin.IsChecked = true
		staged, err = s.helper.request(ctx, request)
	}
	s.folders = staged.Stage
	switch {
	case err == nil:
		return staged.IsReused, nil
	case remote.IsUnreachable(err):
		return false, hostFault{err}
	}
	err = fmt.Errorf("cannot make the upload folder: %w", err)
	return false, hostFault{hint.With(err, "set remote_dir in fleet.toml to a folder that this login can write to")}
}

type hostFault struct{ error }

func (f hostFault) Unwrap() error { return f.error }

// IsHostFault reports whether err says that a host could not take an upload, which another host might.
func IsHostFault(err error) bool {
	_, is := errors.AsType[hostFault](err)
	return is
}

// Close ends the stage, and waits until the host has cleaned up.
func (s *Stage) Close(ctx context.Context) error { return s.helper.session.Finish(ctx) }

// Leave is Close for a stage with no secret, and does not wait.
func (s *Stage) Leave() { s.helper.session.Close() }

// Spec returns the stage as a job's Spec names it, once it is frozen.
// imageSlot is the name under which the job's image is kept from being pruned, or "".
func (s *Stage) Spec(imageSlot string) *job.Stage {
	folders := s.folders
	folders.ImageSlot = imageSlot
	return &folders
}

// Dir is the stage's folder.
func (s *Stage) Dir() string { return s.folders.Dir }

// SourceDir holds the files that UploadSource sent.
func (s *Stage) SourceDir() string { return path.Join(s.Dir(), "src") }

// BuildDir holds the files that UploadBuild sent.
func (s *Stage) BuildDir() string { return path.Join(s.Dir(), "build") }

// FrozenDir holds the files that Freeze sent, for as long as a job uses them.
func (s *Stage) FrozenDir() string { return s.folders.FrozenDir() }

// OutputDir returns the lasting folder for a path of the project.
func (s *Stage) OutputDir(name string) string { return s.folders.ProjectDir + outputPath(name) }

// outputPath returns what follows the project's folder in OutputDir.
func outputPath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if part == ".." {
			parts[i] = "_parent"
		}
	}
	return path.Join("/outputs", path.Join(parts...))
}

// Progress is told how many bytes of an upload are done.
type Progress = func(done, total int64)

// UploadSource sends the files that describe the project, which may be edited
// copies of its own and so have a store to themselves.
func (s *Stage) UploadSource(ctx context.Context, files []transfer.File, progress Progress) (transfer.UploadResult, error) {
	return s.upload(ctx, s.SourceDir(), "config", files, progress)
}

// UploadBuild sends build contexts.
func (s *Stage) UploadBuild(ctx context.Context, files []transfer.File, progress Progress) (transfer.UploadResult, error) {
	return s.upload(ctx, s.BuildDir(), "files", files, progress)
}

func (s *Stage) upload(ctx context.Context, dir, store string, files []transfer.File, progress Progress) (transfer.UploadResult, error) {
	if len(files) == 0 {
		return transfer.UploadResult{}, nil
	}
	upload := transfer.Upload{Dir: dir, Store: path.Join(s.folders.ProjectDir, "store", store), Files: files, Progress: progress}
	result, err := upload.Run(ctx, s.Host.Conn)
	if _, refused := errors.AsType[*sftp.StatusError](err); refused || errors.Is(err, transfer.ErrDiskFull) {
		err = hostFault{err}
	}
	return result, err
}
