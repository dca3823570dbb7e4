package workspace

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/transfer"
)

func TestWhatIsNotInAManifestIsAJobs(t *testing.T) {
	uploaded := time.Unix(1700000000, 0)
	listing := []transfer.Entry{
		{Path: "src", Mode: fs.ModeDir},
		{Path: "src/__pycache__/a.pyc", Size: 9, ModTime: uploaded},
		{Path: "src/a.py", Size: 5, ModTime: uploaded},
		{Path: "edited.py", Size: 5, ModTime: uploaded.Add(time.Second)},
		{Path: "model", Size: 5, ModTime: uploaded},
		{Path: "out", Mode: fs.ModeSymlink, Size: 40, ModTime: time.Now()},
	}
	const all = "[src/a.py edited.py model out]"
	cases := []struct{ name, manifest, written string }{
		{"the first release's", `{"version":1,"files":[{"size":5,"modified":1700000000,"path":"src/a.py"},` +
			`{"size":5,"modified":1700000000,"path":"edited.py"},{"link":true,"path":"out"}]}` + "\n", "[edited.py model]"},
		{"today's", `{"version":1,"files":[{"path":"src/a.py","size":5,"modified":1700000000,"nanos":7},` +
			`{"path":"out","link":true,"target":"/o"}]}`, "[edited.py model]"},
		{"none", "", all},
		{"one of zero bytes", "\x00\x00\x00", all},
		{"half of one", `{"version":1,"files":[{"size":5,"modified":1700000000,"path":"src/a.py"}`, all},
	}
	reader := &manifestReader{parsed: map[[sha256.Size]byte]uploadSet{}}
	var stream []byte
	for _, c := range cases {
		reader.waiting = append(reader.waiting, newDeploy(c.name))
		stream = append(stream, c.manifest+"\x1e"...)
	}
	deploys := reader.waiting
	for piece := range slices.Chunk(stream, 7) {
		if _, err := reader.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	for i, d := range deploys {
		d.entries = listing
		d.split()
		var written []string
		for _, entry := range d.entries {
			written = append(written, entry.Path)
		}
		if fmt.Sprint(written) != cases[i].written {
			t.Errorf("with %s manifest, jobs wrote %v, want %s", d.id, written, cases[i].written)
		}
	}
}

func TestGroupsAreBoundedByDeploysAndByFiles(t *testing.T) {
	for files, want := range map[int]string{0: "[1000 1000 1]", 300: "[667 667 667]"} {
		uploaded := uploadSet{}
		for size := range files {
			uploaded[workdir.File{Size: int64(size)}] = true
		}
		var sizes []int
		for _, group := range inGroups(slices.Repeat([]*deploy{{uploaded: uploaded}}, 2001)) {
			sizes = append(sizes, len(group))
		}
		if fmt.Sprint(sizes) != want {
			t.Errorf("with %d files each: %v, want %s", files, sizes, want)
		}
	}
}

func TestOnlyFoldersWithinTheProjectOverlap(t *testing.T) {
	set := (&Project{dir: "/p"}).pathSet([]string{"/", "/p", "/p/deploys/a/files/scripts", "/p/outputs/out"})
	for name, want := range map[string]bool{
		"/p/deploys/a": true, "/p/deploys/ab": false, "/p/deploys/a/files/other": false,
		"/p/outputs/out": true, "/p/outputs/out/x/y": true, "/p/outputs/output": false,
	} {
		if set.overlaps(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestAVersionHasOneDigestOnAllHosts(t *testing.T) {
	digest := func(projectDir, content string, mode fs.FileMode) string {
		files := []transfer.File{transfer.NewFile("a.py", mode, []byte(content)), transfer.NewLink("out", projectDir+"/outputs/out")}
		return listOf(files, projectDir).digest()
	}
	first := digest("/home/a/p", "x", 0o644)
	if digest("/scratch/p", "x", 0o644) != first {
		t.Error("it depends on the host")
	}
	if digest("/home/a/p", "y", 0o644) == first || digest("/home/a/p", "x", 0o755) == first {
		t.Error("it misses a change")
	}
}
