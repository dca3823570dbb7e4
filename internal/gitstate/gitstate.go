// Package gitstate notes which commit an upload is of, and how it differs from that commit.
package gitstate

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
)

const (
	// timeout is for a git that hangs. One that works is done while the hosts are still being asked.
	timeout    = 10 * time.Second
	mostOutput = 16 << 20

	mostFiles, mostLeftOut = 200, 20
	tooMany                = "too many files differ"
)

// A Reading is the state of a repository, while git is asked for it. A nil Reading has none.
type Reading struct {
	done  chan struct{}
	git   *job.Git
	patch []byte
}

// Start returns at once. upload lists what is sent of files; it is called only if something has changed.
func Start(files *tree.Tree, upload func() tree.Listing) *Reading {
	r := &Reading{done: make(chan struct{})}
	go func() {
		defer close(r.done)
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		if repo, exists := findRepository(files.Local(".")); exists {
			r.git, r.patch = repo.read(ctx, files, upload)
		}
	}()
	return r
}

// Wait returns the state, and the patch that leads from its commit to the upload. With no repository, commit or git, both are nil.
func (r *Reading) Wait() (*job.Git, []byte) {
	if r == nil {
		return nil, nil
	}
	<-r.done
	return r.git, r.patch
}

type repository struct {
	top     string
	project string // its path below top, with slashes; "." if they are the same
}

func findRepository(root string) (repository, bool) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return repository{}, false
	}
	repo := repository{top: root, project: "."}
	for {
		if _, err := os.Lstat(filepath.Join(repo.top, ".git")); err == nil {
			return repo, true
		}
		parent := filepath.Dir(repo.top)
		if parent == repo.top {
			return repository{}, false
		}
		repo = repository{top: parent, project: path.Join(filepath.Base(repo.top), repo.project)}
	}
}

func (r repository) read(ctx context.Context, files *tree.Tree, upload func() tree.Listing) (*job.Git, []byte) {
	// The commit is asked for by itself, so that it is known also where the changes take too long.
	head, err := output(r.command(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD"))
	words := strings.Fields(string(head))
	if err != nil || len(words) != 2 {
		return nil, nil
	}
	git := &job.Git{Commit: words[0]}
	if branch, isBranch := strings.CutPrefix(words[1], "refs/heads/"); isBranch {
		git.Branch = branch
	}
	changed, err := r.changedFiles(ctx, files.Excluded())
	if err != nil {
		git.Incomplete = "git status failed, or took too long"
		return git, nil
	}
	if len(changed) == 0 {
		return git, nil
	}
	changes := r.uploadedChanges(changed, files, upload())
	if len(changes) > mostFiles {
		changes = changes[:mostFiles]
		git.Incomplete = tooMany
	}
	return git, r.makePatch(ctx, git, changes)
}

// changedFiles returns the files that differ from the commit, and those that git neither tracks nor ignores.
func (r repository) changedFiles(ctx context.Context, excluded []string) ([]string, error) {
	args := []string{"status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=untracked"}
	args = append(args, "--", ":(literal)"+r.project)
	for _, name := range excluded {
		if filepath.IsLocal(name) { // results may be a million files
			args = append(args, ":(exclude,literal)"+path.Join(r.project, name))
		}
	}
	status, err := output(r.command(ctx, args...))
	var names []string
	for entry := range strings.SplitSeq(string(status), "\x00") {
		if len(entry) > len("XY ") {
			names = append(names, strings.TrimSuffix(entry[len("XY "):], "/"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (r repository) local(name string) string { return filepath.Join(r.top, filepath.FromSlash(name)) }

func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.splitIndex=false"}, args...)...)
	cmd.Dir = r.top
	// Without the second, git status would lock the index against the user's own git.
	cmd.Env = append(os.Environ(), "GIT_DIFF_OPTS=", "GIT_OPTIONAL_LOCKS=0")
	cmd.WaitDelay = time.Second
	return cmd
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var out boundedBuffer
	cmd.Stdout = &out
	err := cmd.Run()
	return out.buffer.Bytes(), err
}

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > mostOutput {
		return 0, errors.New("git prints too much")
	}
	return b.buffer.Write(p)
}
