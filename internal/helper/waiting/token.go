//go:build linux

package waiting

import (
	"context"
	_ "embed"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/peer"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

//go:embed token.sh
var tokenScript string

const (
	peerTimeout = 15 * time.Second
	// The host that gets the token nudges the others, so asking by ssh is only for a nudge that is lost.
	peekInterval = 5 * time.Minute
)

// A token decides which of several hosts starts a job. A nil one is never nudged.
type token struct {
	job.Token
	dirs     hostdir.Dirs
	jobID    string
	peekedAt time.Time
	isSilent bool // its keeper did not answer the last take
}

// An ownership is what the token's keeper says.
type ownership string

const (
	mine    ownership = "mine"
	taken   ownership = "taken"
	open    ownership = "open"
	unheard ownership = ""
)

func newToken(dirs hostdir.Dirs, spec job.Spec) *token {
	if spec.Queued.Token == nil {
		return nil
	}
	return &token{Token: *spec.Queued.Token, dirs: dirs, jobID: spec.ID}
}

func (t *token) keeperName() string {
	if t.Keeper == nil {
		return string(t.Dir)
	}
	return t.Keeper.Host
}

func (t *token) nudgeFile() string { return path.Join(t.dirs.Job(t.jobID), "nudge") }

func (t *token) isNudged() bool {
	if t == nil {
		return false
	}
	_, err := os.Lstat(t.nudgeFile())
	return err == nil
}

func (t *token) isDue() bool {
	return t.Keeper == nil || t.isNudged() || time.Since(t.peekedAt) >= peekInterval
}

func (t *token) peek(ctx context.Context) ownership {
	os.Remove(t.nudgeFile())
	t.peekedAt = time.Now()
	if _, err := os.Lstat(path.Join(string(t.Dir), "open")); t.Keeper == nil && err == nil {
		return open // and no process was started for it
	}
	return t.ask(ctx, "peek")
}

// take may be repeated: a host whose first answer was lost finds that the token is its own.
func (t *token) take(ctx context.Context) ownership { return t.ask(ctx, "take") }

func (t *token) ask(ctx context.Context, action string) ownership {
	script := sh.Script{Text: tokenScript, Vars: []sh.Var{
		{Name: "action", Value: action}, {Name: "dir", Value: string(t.Dir)}, {Name: "key", Value: t.Key},
	}}.Source()
	output, _ := peer.Run(ctx, t.Keeper, script, peerTimeout) // only an answer counts
	for _, answer := range []ownership{mine, taken, open} {
		if strings.HasSuffix(output, "token "+string(answer)+"\n") { // a login's rc files may print too
			return answer
		}
	}
	return unheard
}

// retire removes a token that this host has, and has the other hosts look at it.
func (t *token) retire(ctx context.Context) {
	nudge := hostdir.Script(t.RemoteDir, sh.Script{Text: `true >"$host_dir/jobs/$1/nudge"`, Args: []string{t.jobID}}).Source()
	var telling sync.WaitGroup
	telling.Go(func() { t.ask(ctx, "remove") })
	for _, other := range t.Others {
		telling.Go(func() { _, _ = peer.Run(ctx, &other, nudge, peerTimeout) }) // it asks by itself later
	}
	telling.Wait()
}
