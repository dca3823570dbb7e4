//go:build linux

// Package sif keeps a login's images for Apptainer, once for each content. docs/protocol.md describes its folder.
package sif

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// Main serves protocol.CommandSIF.
func Main(dirs hostdir.Dirs, _ []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	client := protocol.Greet(os.Stdin, os.Stdout)
	request, err := protocol.Receive[protocol.SIFRequest](client)
	if err != nil {
		return err
	}
	go func() {
		<-client.Gone()
		stop()
	}()
	reply, err := Fetch(ctx, dirs, request, func(line string) { protocol.Send(client, protocol.SIFReply{Line: job.Text(line)}) })
	reply.Failure = protocol.FailureOf(err)
	protocol.Send(client, reply)
	return nil
}

// Fetch makes the image one of the host's, and passes on Apptainer's lines.
func Fetch(ctx context.Context, dirs hostdir.Dirs, request protocol.SIFRequest, log func(string)) (reply protocol.SIFReply, err error) {
	if err := os.MkdirAll(apptainer.ImagesDir(dirs.Host), 0o700); err != nil {
		return reply, err
	}
	if name := string(request.Name); apptainer.IsFile(name) {
		reply.ID, err = link(dirs.Host, name)
	} else {
		reply.ID, reply.Warning, err = (&puller{SIFRequest: request, hostDir: dirs.Host, log: log}).fetch(ctx)
	}
	if err == nil {
		reply.Defaults, err = Defaults(apptainer.File(dirs.Host, reply.ID))
	}
	if errors.Is(err, errNotSIF) {
		err = hint.With(fmt.Errorf("%s cannot be run: %w", request.Name, err), "'apptainer build NEW.sif OLD' converts other formats")
	}
	return reply, err
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// link gives a file of the user's an id, which is another once the file has changed.
func link(hostDir, name string) (id string, err error) {
	if inHome, found := strings.CutPrefix(name, "~"); found {
		name = os.Getenv("HOME") + inHome
	}
	file, err := filepath.EvalSymlinks(name)
	if err == nil {
		id, err = idOfFile(file)
	}
	if err != nil {
		return "", hint.With(fmt.Errorf("the image cannot be read: %w", err),
			"name a file of the host; put ~ in quotes, or your shell takes it for your home on this machine")
	}
	if err := os.Symlink(file, apptainer.File(hostDir, id)); !errors.Is(err, fs.ErrExist) {
		return id, err
	}
	return id, nil
}

func idOfFile(file string) (string, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errNotSIF
	}
	return apptainer.IDPrefix + digest(fmt.Sprint(info.Size(), info.ModTime().Unix(), " ", file)), nil
}

// Find returns the file of the image with that id, if that still has the same content.
func Find(hostDir, id string) (file string, err error) {
	file = apptainer.File(hostDir, id)
	if _, err := os.Stat(file); err != nil {
		return "", errors.New("its image is no longer on the host")
	}
	if usersFile, err := os.Readlink(file); err == nil {
		if now, _ := idOfFile(usersFile); now != id {
			return "", fmt.Errorf("its image, %s, has changed since the job was submitted", usersFile)
		}
	}
	return file, nil
}
