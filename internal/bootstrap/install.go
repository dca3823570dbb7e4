package bootstrap

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/disk"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed survey.sh
	surveyScript string
	//go:embed prepare.sh
	prepareScript string
	//go:embed install.sh
	installScript string
	//go:embed clean.sh
	cleanScript string
)

const otherFolderHint = "set remote_dir to a folder of yours in which programs may run"

// An unfitError says that a host cannot take the helper.
type unfitError struct{ error }

func (e unfitError) Unwrap() error { return e.error }

func unfit(err error, next string) error { return unfitError{hint.With(err, "%s", next)} }

// IsUnfit reports whether err says that a host cannot take the helper: its disk is full, no folder may
// execute, or its CPU is of another kind. That is the host's fault, and another host may do.
func IsUnfit(err error) bool {
	_, ok := errors.AsType[unfitError](err)
	return ok
}

// A destination is where on a host the helper goes, and in what form.
type destination struct {
	arch    string // as GOARCH
	folder  string
	hasGzip bool
}

func survey(ctx context.Context, host hostconn.Host) (destination, error) {
	output, err := host.Run(ctx, host.Script(sh.Script{Name: "finding a folder for the helper", Text: foldersLibrary + surveyScript}))
	if err != nil {
		return destination{}, err
	}
	return parseSurvey(string(output))
}

func parseSurvey(output string) (destination, error) {
	fields := strings.Split(output, "\x00")
	if len(fields) != 4 {
		return destination{}, fmt.Errorf("the host does not tell its kind of CPU: %q", output)
	}
	system := fields[0]
	to := destination{hasGzip: fields[1] != "", folder: fields[2]}
	switch system {
	case "Linux x86_64":
		to.arch = "amd64"
	case "Linux aarch64", "Linux arm64":
		to.arch = "arm64"
	default:
		return to, unfit(fmt.Errorf("the host is %s, and fleet's helper runs only on Linux with x86_64 or aarch64", system),
			"start jobs on other hosts; no remote_dir helps here, but exec, put and get still work")
	}
	if to.folder == "" {
		return to, unfit(errors.New("fleet's helper cannot run: remote_dir and the home folder are on disks mounted noexec"), otherFolderHint)
	}
	return to, nil
}

// Check returns an error if the helper cannot be brought to the host, as far as that shows without writing or building.
func Check(ctx context.Context, host hostconn.Host) error {
	if runsItself(host) {
		return nil
	}
	to, err := survey(ctx, host)
	if err != nil {
		return err
	}
	if _, ok := atHand(to.arch); !ok {
		_, err = findGo()
	}
	return err
}

// Clean removes the versions of the helper that no process on the host runs, and no batch needs.
func Clean(ctx context.Context, host hostconn.Host) error {
	_, err := host.Run(ctx, host.Script(sh.Script{Name: "removing unused helpers", Text: foldersLibrary + cleanScript}))
	return err
}

func install(ctx context.Context, host hostconn.Host) error {
	to, err := survey(ctx, host)
	if err != nil {
		return err
	}
	helper, err := helperFor(ctx, to.arch, host.Warn)
	if err != nil {
		return err
	}
	err = send(ctx, host, helper, to)
	switch {
	case err == nil || ctx.Err() != nil || remote.IsUnreachable(err):
		return err
	case disk.IsFull(err) || strings.Contains(err.Error(), "quota exceeded"):
		return unfitError{disk.Full(to.folder)}
	}
	return unfit(fmt.Errorf("sending fleet's helper to %s: %w", to.folder, err), hint.Next(err, otherFolderHint))
}

func send(ctx context.Context, host hostconn.Host, helper program, to destination) error {
	content, err := helper.content(to.hasGzip)
	if err != nil {
		return err
	}
	prepare := sh.Script{Name: "making the helper's folder", Text: foldersLibrary + prepareScript, Vars: []sh.Var{
		{Name: "folder", Value: to.folder},
	}}
	if _, err := host.Run(ctx, host.Script(prepare)); err != nil {
		return err
	}

	// The name is this upload's own, since several clients may send the helper at once.
	part := path.Join(to.folder, rand.Text()+".part")
	uploaded := part
	if to.hasGzip {
		uploaded += ".gz"
	}
	err = host.SFTP(ctx, func(_ context.Context, client *sftp.Client) error { return upload(client, uploaded, content) })
	if err != nil {
		err = disk.Explain(ctx, host, err) // while the upload still fills the disk
		_, _ = host.Run(ctx, sh.Script{Name: "removing a failed upload", Text: `rm -f "$1"`, Args: []string{uploaded}})
		return err
	}

	finish := sh.Script{Name: "installing the helper", Text: foldersLibrary + installScript, Vars: []sh.Var{
		{Name: "part", Value: part}, {Name: "digest", Value: helper.digest}, sh.Flag("packed", to.hasGzip),
	}}
	_, err = host.Run(ctx, host.Script(finish))
	return err
}

func upload(client *sftp.Client, name string, content io.Reader) error {
	const requestsInFlight = 64
	file, err := client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if _, err := file.ReadFromWithConcurrency(content, requestsInFlight); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}
