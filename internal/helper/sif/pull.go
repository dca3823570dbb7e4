//go:build linux

package sif

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/apptainer"
	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/subprocess"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
)

const (
	// endGrace is how long Apptainer has to remove its temporary files.
	endGrace   = 10 * time.Second
	shownLines = 5
	// notInstalled is the exit code of a pull that finds no Apptainer.
	notInstalled = 69
)

// A puller gets one name from its registry.
type puller struct {
	protocol.SIFRequest
	hostDir string
	log     func(line string)
}

// nameFile holds the id that the name stood for last. Its lock is held during a pull.
func (p *puller) nameFile() string {
	return path.Join(apptainer.ImagesDir(p.hostDir), digest(string(p.Name))+".name")
}

func (p *puller) workDir() string { return p.nameFile() + ".pull" }

// cacheDir is where Apptainer keeps the images that it has converted, each under a digest of its content.
func (p *puller) cacheDir() string { return path.Join(p.workDir(), "cache", "oci-tmp") }

// fetch returns the id of what the name stands for now, or with a warning what it stood for last.
func (p *puller) fetch(ctx context.Context) (id, warning string, err error) {
	lock, err := flock.Await(ctx, p.nameFile(), func() { p.log("waiting for another job, which is getting the same image") })
	if err != nil {
		return "", "", err
	}
	defer lock.Close()
	defer os.RemoveAll(p.workDir())

	id, err = p.pull(ctx)
	if err == nil {
		_, err = lock.WriteAt([]byte(id), 0)
	} else if last, _ := os.ReadFile(p.nameFile()); ctx.Err() == nil && p.has(string(last)) {
		id, warning, err = string(last), fmt.Sprintf("the host's last copy of the image is used, since %v", err), nil
	}
	if err != nil {
		return "", "", err
	}
	return id, warning, os.Chtimes(apptainer.File(p.hostDir, id), time.Now(), time.Now()) // which tells clean that it is wanted
}

func (p *puller) has(id string) bool {
	_, err := Find(p.hostDir, id)
	return apptainer.IsID(id) && err == nil
}

// pull asks the registry, and converts the image unless the host has that content.
func (p *puller) pull(ctx context.Context) (id string, err error) {
	if err := p.fillCache(); err != nil {
		return "", err
	}
	pulled := path.Join(p.workDir(), "pulled.sif")
	if err := p.call(ctx, "pull", pulled, "docker://"+string(p.Name)); err != nil {
		return "", err
	}
	if id := readID(pulled); id != "" {
		return id, nil
	}
	id = p.newID()
	if err := atomicfile.Sync(pulled); err != nil { // or a crash could leave the name without the content
		return "", err
	}
	if p.has(id) { // it has come under another name meanwhile
		return id, nil
	}
	return id, os.Rename(pulled, apptainer.File(p.hostDir, id))
}

// fillCache gives Apptainer a cache in which each of the host's images is a file with just its id. A pull
// of known content then copies that, and not gigabytes. What a killed pull has left goes first.
func (p *puller) fillCache() error {
	if err := os.RemoveAll(p.workDir()); err != nil {
		return err
	}
	if err := os.MkdirAll(p.cacheDir(), 0o700); err != nil {
		return err
	}
	images, err := os.ReadDir(apptainer.ImagesDir(p.hostDir))
	if err != nil {
		return err
	}
	for _, image := range images {
		id := strings.TrimSuffix(image.Name(), ".sif")
		if !apptainer.IsID(id) {
			continue
		}
		if err := os.WriteFile(path.Join(p.cacheDir(), strings.TrimPrefix(id, apptainer.IDPrefix)), []byte(id), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// readID returns "" unless the file is one of those that fillCache writes.
func readID(name string) string {
	const longestID = 100
	if info, err := os.Stat(name); err != nil || info.Size() > longestID {
		return ""
	}
	if text, _ := os.ReadFile(name); apptainer.IsID(string(text)) {
		return string(text)
	}
	return ""
}

// newID returns the id of what Apptainer has just added to its cache.
func (p *puller) newID() string {
	cached, _ := os.ReadDir(p.cacheDir()) // it was just made
	for _, entry := range cached {
		name, id := filepath.Join(p.cacheDir(), entry.Name()), apptainer.IDPrefix+entry.Name()
		if apptainer.IsID(id) && readID(name) == "" {
			return id
		}
	}
	// This Apptainer has used no cache, or keeps it in another way.
	return apptainer.IDPrefix + digest(fmt.Sprint(p.Name, time.Now()))
}

func (p *puller) call(ctx context.Context, args ...string) error {
	find, shell := "find_apptainer", []string{"/bin/sh"}
	if p.IsLoginNode {
		find, shell = sh.ModuleSteps("load", p.Modules)+"load_apptainer", []string{"bash", "-l"}
	}
	// A profile or a module may name a cache of its own, so this comes after them.
	useCache := "unset APPTAINER_DISABLE_CACHE SINGULARITY_DISABLE_CACHE; export " +
		sh.Quote("APPTAINER_CACHEDIR="+p.workDir(), "SINGULARITY_CACHEDIR="+p.workDir())
	text := fmt.Sprintf("%s%s || exit %d\n%s\nexec \"$apptainer\" %s", apptainer.Library, find, notInstalled, useCache, sh.Quote(args...))

	tail := lines.Tail{Keep: shownLines}
	output := lines.NewWriter(func(line string) {
		tail.Add(line)
		p.log(line)
	})
	cmd := exec.CommandContext(ctx, shell[0], append(shell[1:], "-c", text)...)
	cmd.Env = subprocess.Environment()
	cmd.Stdout, cmd.Stderr = output, output
	subprocess.SignalGroupOnCancel(cmd, syscall.SIGINT, endGrace)
	err := cmd.Run()
	output.Flush()
	switch {
	case err == nil:
		return nil
	case cmd.ProcessState.ExitCode() == notInstalled:
		return hint.With(errors.New("images need Apptainer here, and it is neither on the PATH nor a module of that name"),
			"if another module has it, name that with --module or in modules of [slurm]; 'module avail' there lists them")
	}
	return hint.With(fmt.Errorf("%s cannot be pulled:\n%s", p.Name, strings.Join(tail.Lines, "\n")),
		"check its name; a private one needs 'apptainer registry login' on the host, and a large one room in APPTAINER_TMPDIR or /tmp")
}
