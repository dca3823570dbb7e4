package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// A project is a folder of a login's on the client.
type project struct {
	*bench
	dir, owner string
}

// project makes one whose jobs heed no limit on load, since the lab's hosts show the client's.
func (b *bench) project() project { return b.projectOf(login, "project") }

func (b *bench) projectOf(owner, name string) project {
	p := project{b, filepath.Join(b.folderOf(owner), name), owner}
	p.write("fleet.toml", []byte("[limits]\ncpu = 100\nmemory = 100\n"))
	b.must(exec.Command("chown", "-R", owner, p.dir).Run())
	return p
}

// write makes a file that was last edited an hour ago, as most of a project's were.
func (p project) write(name string, content []byte) {
	file, edited := filepath.Join(p.dir, name), time.Now().Add(-time.Hour)
	p.must(os.MkdirAll(filepath.Dir(file), 0o755))
	p.must(os.WriteFile(file, content, 0o644))
	p.must(os.Chtimes(file, edited, edited))
}

// in has cmd run in the project.
func (p project) in(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = p.dir
	return cmd
}

func (p project) fleet(hosts []*lab.Host, args ...string) *exec.Cmd {
	return p.in(lab.Command(p.owner, "fleet", append([]string{"on", strings.Join(names(hosts), ",")}, args...)...))
}
