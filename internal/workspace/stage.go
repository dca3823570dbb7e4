// Package workspace manages a project's folders on a host: the stage that a
// deploy works in, the frozen files that jobs mount, and what jobs write.
package workspace

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/origin"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed stage.sh
	stageScript string
	//go:embed enter.sh
	enterLibrary string
	//go:embed freeze.sh
	freezeScript string
)

const (
	openTimeout = 130 * time.Second // a little more than the host waits for its lock
	idTime      = "20060102-150405" // how a deploy's id begins
)

// A Stage is a private folder that the host removes, with the secrets in it,
// when the client closes it, dies or falls silent.
type Stage struct {
	Host hostconn.Host
	// Key is PERSON/PROJECT, which names the project's folder and labels its images.
	Key string

	id, hostDir string
	dialogue    *remote.Dialogue
}

// Key returns the name of a person's project on a host.
func Key(person job.Person, project string) string { return person.Slug() + "/" + job.Slug(project) }

// Open makes a stage for the project named key. It fails as CheckOrigin does.
func Open(ctx context.Context, host hostconn.Host, key string) (*Stage, error) {
	s := &Stage{Host: host, Key: key, id: time.Now().UTC().Format(idTime) + "-" + job.NewID()[:6]}
	ctx, cancel := context.WithTimeoutCause(ctx, openTimeout, &remote.TimeoutError{Script: "making the upload folder", After: openTimeout})
	defer cancel()
	// Only a folder that the host does not know costs the round trips of a check.
	if err := s.open(ctx, origin.Match{}, host.Origin == nil); err != nil {
		return nil, err
	}
	if s.hostDir != unknownOrigin {
		return s, nil
	}
	s.dialogue.Close()
	match, err := MatchOrigin(ctx, host)
	if err == nil {
		err = s.open(ctx, match, true)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// unknownOrigin is what stage.sh prints in place of a folder, if the project came only from other folders.
const unknownOrigin = "unknown origin"

func (s *Stage) open(ctx context.Context, match origin.Match, isChecked bool) (err error) {
	vars := []sh.Var{{Name: "project", Value: s.Key}, {Name: "id", Value: s.id}, sh.Flag("origin_is_checked", isChecked)}
	s.dialogue, err = s.Host.Converse(ctx, s.Host.Script(sh.Script{
		Name: "stage", Text: originLibrary + stageScript, Vars: append(vars, originVars(s.Host, match)...),
	}))
	if err != nil {
		return err
	}
	if s.hostDir, err = s.dialogue.ReadLine(ctx); err != nil {
		s.dialogue.Close()
		if !remote.IsUnreachable(err) {
			err = hint.With(fmt.Errorf("cannot make the upload folder: %w", err), "set remote_dir in fleet.toml to a folder that this login can write to")
		}
		return hostsFault{err}
	}
	return nil
}

type hostsFault struct{ error }

func (f hostsFault) Unwrap() error { return f.error }

// IsHostsFault reports whether err says that a host could not take an upload, which another host might.
func IsHostsFault(err error) bool {
	_, is := errors.AsType[hostsFault](err)
	return is
}

// Close ends the stage, and waits until the host has cleaned up.
func (s *Stage) Close(ctx context.Context) error { return s.dialogue.Finish(ctx) }

func (s *Stage) projectDir() string { return path.Join(s.hostDir, "projects", s.Key) }
func (s *Stage) deployDir() string  { return path.Join(s.projectDir(), "deploys", s.id) }

// Dir is the stage's folder.
func (s *Stage) Dir() string { return path.Join(s.hostDir, "stage", s.id) }

// SourceDir holds the files that UploadSource sent.
func (s *Stage) SourceDir() string { return path.Join(s.Dir(), "src") }

// BuildDir holds the files that UploadBuild sent.
func (s *Stage) BuildDir() string { return path.Join(s.Dir(), "build") }

// FrozenDir holds the files that Freeze sent, for as long as a job uses them.
func (s *Stage) FrozenDir() string { return path.Join(s.deployDir(), "files") }

// OutputDir returns the lasting folder for a path of the project.
func (s *Stage) OutputDir(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if part == ".." {
			parts[i] = "_parent"
		}
	}
	return path.Join(s.projectDir(), "outputs", path.Join(parts...))
}

// Script returns script with the variables and functions of enter.sh in front.
func (s *Stage) Script(script sh.Script) sh.Script {
	script.Text = enterLibrary + script.Text
	script.Vars = append(script.Vars, sh.Var{Name: "stage", Value: s.Dir()},
		sh.Var{Name: "project_dir", Value: s.projectDir()}, sh.Var{Name: "deploy_dir", Value: s.deployDir()})
	return s.Host.Script(script)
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
	result, err := transfer.Upload{Dir: dir, Store: path.Join(s.projectDir(), "store", store), Files: files, Progress: progress}.Run(ctx, s.Host.Conn)
	if _, refused := errors.AsType[*sftp.StatusError](err); refused || errors.Is(err, transfer.ErrDiskFull) {
		err = hostsFault{err}
	}
	return result, err
}

// A Frozen is what the jobs of one deploy mount.
type Frozen struct {
	ReadOnly []transfer.File
	Writable []transfer.File
	Outputs  []string // from OutputDir
}

// Freeze sends the files, and gives them a folder that no later deploy changes.
func (s *Stage) Freeze(ctx context.Context, frozen Frozen, progress Progress) (transfer.UploadResult, error) {
	files := slices.Concat(moved("linked", frozen.ReadOnly), moved("copied", frozen.Writable))
	result, err := s.upload(ctx, s.Dir(), "files", files, progress)
	if err != nil {
		return result, err
	}
	_, err = s.Host.Run(ctx, s.Script(sh.Script{
		Name: "freeze", Text: freezeScript, Args: frozen.Outputs, Timeout: time.Hour,
		Vars: []sh.Var{{Name: "manifest_version", Value: strconv.Itoa(manifestVersion)}},
	}))
	return result, err
}

func moved(folder string, files []transfer.File) []transfer.File {
	files = slices.Clone(files)
	for i := range files {
		files[i].Path = path.Join(folder, files[i].Path)
	}
	return files
}

const manifestVersion = 1

// A manifest lists what was uploaded, so that all else is known to be a job's. freeze.sh writes it.
type manifest struct {
	Version int     `json:"version"`
	Files   []stamp `json:"files"`
}

type stamp struct {
	Path     string `json:"path"`
	Link     bool   `json:"link,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"`
}

func stampOf(entry transfer.Entry) stamp {
	if entry.Mode&fs.ModeSymlink != 0 {
		return stamp{Path: entry.Path, Link: true}
	}
	return stamp{Path: entry.Path, Size: entry.Size, Modified: entry.ModTime.Unix()}
}
