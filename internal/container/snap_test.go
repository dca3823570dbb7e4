package container

import "testing"

func TestWhatTheSnapReads(t *testing.T) {
	for dir, want := range map[string]bool{
		"/home/alice/fleet/gpu1":      true,
		"/home/alice/work/.fleet":     true,
		"/mnt/data/fleet":             true,
		"/home/alice/.fleet/gpu1":     false,
		"/home/alice2/fleet":          false,
		"/scratch/alice/fleet/gpu1/x": false,
	} {
		if err := CheckSnapReads(dir, "/home/alice"); (err == nil) != want {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}
