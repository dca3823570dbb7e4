package main

import (
	"errors"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func init() {
	register("small-files", 40, measureSmallFiles)
	register("large-file", 50, measureLargeFile)
}

// digestOfData covers the names and contents of all in the folder data.
const digestOfData = `cd data && find . -type f -print0 | LC_ALL=C sort -z | xargs -0 cksum | cksum`

// A job's own copy goes when it ends, so a project's upload is checked in the version that the host keeps.
const (
	projects        = ".fleet/*/v1/projects"
	enterNewestCode = `cd "$(ls -dt */*/code/* | head -n 1)"`
)

// An upload is a project with the folder data, and a host to send it to.
type upload struct {
	project
	hosts []*lab.Host
	// before sets the scene for a contender whose files go to that folder of the host.
	before func(folder string)
}

func (b *bench) upload() *upload {
	u := &upload{project: b.project(), hosts: b.boot(1, lab.HostSpec{}, roundTrip)}
	u.before = func(folder string) { u.hosts[0].Run(b, login, "rm -rf "+folder) }
	return u
}

// by is a contender that leaves data in the host's folder, or in the one below it that the script find enters.
func (u *upload) by(name, folder, find string, program string, args ...string) contender {
	return contender{name: name, command: func() *exec.Cmd {
		u.before(folder)
		return u.in(command(program, args...))
	}, check: func(string) error {
		want, err := u.in(command("sh", "-c", digestOfData)).Output()
		if got := u.hosts[0].Run(u, login, "cd "+folder+" && "+find+" && "+digestOfData); err == nil && got != strings.TrimSpace(string(want)) {
			return errors.New("the host's files are not the client's")
		}
		return err
	}}
}

func (u *upload) peer(name, folder, program string, args ...string) contender {
	c := u.by(name, folder, ":", program, append(args, "data", u.hosts[0].Name+":"+folder+"/")...)
	start := c.command
	c.command = func() *exec.Cmd {
		defer u.hosts[0].Run(u, login, "mkdir -p "+folder)
		return start()
	}
	return c
}

// against races fleet's two ways to upload with peers, and returns them and the fastest peer. No command
// only uploads a project, so its time is that of a run, less that of one without the upload, plus connecting.
func (u *upload) against(work string, runs int, peers ...contender) (put, project, peer timing) {
	host := u.hosts[0]
	run := []string{"on", host.Name, "run", "--no-gpu", "--detach"}
	times := u.race(work, runs, append([]contender{
		u.by("`fleet put`", "put", ":", "fleet", "on", host.Name, "put", "data", "put/"),
		u.by("`fleet run`, all of it", projects, enterNewestCode, "fleet",
			append(run, "--", "true")...),
		{
			name: "`fleet run --no-upload`", check: expectCount("_run_true_", 1),
			command: func() *exec.Cmd { return u.in(command("fleet", append(run, "--no-upload", "--", "true")...)) },
		},
		{
			name: "the floor of `echo`, which is connecting", check: expectCount("here", 1),
			command: func() *exec.Cmd { return floorOn(names(u.hosts), "echo here") },
		},
	}, peers...)...)
	project = timing{"a project's upload", []time.Duration{times[1].median() - times[2].median() + times[3].median()}}
	return times[0], project, slices.MinFunc(times[4:], func(a, b timing) int { return int(a.median() - b.median()) })
}

func measureSmallFiles(b *bench) {
	u := b.upload()
	u.writeModules(2000)
	rsyncs := []contender{u.peer("`rsync -a`", "rsync", "rsync", "-a"), u.peer("`rsync -az`", "rsyncz", "rsync", "-az")}

	work := "2,000 small files, the first time, 40 ms"
	put, project, rsync := u.against(work, 5, rsyncs...)
	b.atMost(work+": `put`", put, rsync, 2)
	b.atMost("the same, as a project", project, rsync, 2)

	edit := "edited"
	u.before = func(string) {
		edit += " again"
		u.write("data/part0/package0/module0.py", []byte(edit))
	}
	work = "2,000 small files, one changed, 40 ms"
	put, project, rsync = u.against(work, 7, rsyncs...)
	b.atMost(work+": `put`", put, rsync, 1)
	b.atMost("the same, as a project", project, rsync, 1)
}

func measureLargeFile(b *bench) {
	const work = "one file of 200 MB, 40 ms"
	u, weights := b.upload(), make([]byte, 200_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(weights) // it never fails
	u.write("data/weights", weights)
	put, project, scp := u.against(work, 3, u.peer("scp", "scp", "scp", "-r"))
	b.atMost(work+": `put`", put, scp, 1.1)
	b.atMost("the same, as a project", project, scp, 1.1)
}
