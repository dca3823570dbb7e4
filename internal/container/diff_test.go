package container

import (
	"slices"
	"testing"
)

func TestWhatAContainerWouldTakeWithIt(t *testing.T) {
	const diff = `C /usr
C /usr/bin
A /usr/bin/nvidia-smi
A /usr/src/app/out.csv
C /root
A /root/.cache
A /root/.cache/torch/hub.pt
A /data
A /data/in
C /app
A /app/__pycache__/a.pyc
A /app/__pycache__
A /app/runs
A /app/runs/a model.pt
C /app/notes.ipynb
D /app/gone
A /tmp/x
A /var/output/a
A /var/log/b
A /app/.checkpoints/c
A /.nv/d
A /home/ann
`
	got := WorthKeeping(diff, []string{"/data/in"})
	want := []string{"/app/.checkpoints/c", "/app/notes.ipynb", "/app/runs/a model.pt", "/usr/src/app/out.csv", "/var/output/a"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
