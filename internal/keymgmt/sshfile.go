package keymgmt

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote"
)

//go:embed sshfile.sh
var sshFileScript string

const (
	exitChangedMeanwhile = 75
	sshFileTries         = 30
)

// An sshFile is a path below a host's ~/.ssh.
type sshFile string

const authorizedKeys sshFile = "authorized_keys"

// read returns "" for a file that does not exist.
func (f sshFile) read(ctx context.Context, conn *remote.Conn) (string, error) {
	const show = `[ ! -e "$HOME/.ssh/$1" ] || cat "$HOME/.ssh/$1"`
	text, err := conn.Run(ctx, sh.Script{Name: "read " + string(f), Text: show, Args: []string{string(f)}})
	if _, failed := errors.AsType[*remote.ExitError](err); failed {
		return "", hint.With(fmt.Errorf("~/.ssh/%s cannot be read: %w", f, err), "make it a file of the login's own, with mode 0600")
	}
	return string(text), err
}

// edit replaces the file's text by what change makes of it. It calls change
// again when somebody else, such as a host with the same home, was quicker.
func (f sshFile) edit(ctx context.Context, conn *remote.Conn, dryRun bool, change func(string) string) (changed bool, err error) {
	for range sshFileTries {
		before, err := f.read(ctx, conn)
		if err != nil {
			return false, err
		}
		after := change(before)
		if after == before || dryRun {
			return after != before, nil
		}
		action := "replace"
		if added, only := strings.CutPrefix(after, before); only {
			action, after = "append", added
		}
		_, err = conn.Run(ctx, sh.Script{Name: action + " " + string(f), Text: sshFileScript, Vars: []sh.Var{
			{Name: "action", Value: action},
			{Name: "name", Value: string(f)},
			{Name: "text", Value: base64.StdEncoding.EncodeToString([]byte(after))},
			{Name: "before", Value: fmt.Sprintf("%x", sha256.Sum256([]byte(before)))},
		}})
		exit, failed := errors.AsType[*remote.ExitError](err)
		if !failed {
			return err == nil, err
		}
		if exit.Code != exitChangedMeanwhile {
			return false, f.explain(exit)
		}
	}
	return false, hint.With(fmt.Errorf("something else keeps changing ~/.ssh/%s", f), "run this again when it has finished")
}

func (f sshFile) explain(exit *remote.ExitError) error {
	err := fmt.Errorf("~/.ssh/%s cannot be changed, and is as it was: %w", f, exit)
	if strings.Contains(exit.Stderr, "No space") || strings.Contains(exit.Stderr, "quota") {
		return hint.With(err, "make room in the login's home, and run this again")
	}
	return hint.With(err, "the file and its folder must be the login's own; if the admin keeps them, ask for the change")
}

func editAuthorized(ctx context.Context, conn *remote.Conn, dryRun bool, change func(keys.Authorized) keys.Authorized) (bool, error) {
	return authorizedKeys.edit(ctx, conn, dryRun, func(text string) string { return string(change(keys.Authorized(text))) })
}
