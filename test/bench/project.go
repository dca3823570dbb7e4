package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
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

// writeModules fills the folder data with texts of 0.2 to 8 kB.
func (p project) writeModules(count int) {
	const folders = 100
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 2000)
	for i := range words {
		words[i] = fmt.Sprintf("%x", random.Uint32()>>random.IntN(24))
	}
	choice := rand.NewZipf(random, 1.1, 1, uint64(len(words)-1))
	for i := range count {
		var text bytes.Buffer
		for size := 200 + random.IntN(7800); text.Len() < size; {
			text.WriteString(words[choice.Uint64()] + " ")
		}
		p.write(fmt.Sprintf("data/part%d/package%d/module%d.py", i%10, i%folders, i), text.Bytes())
	}
}
