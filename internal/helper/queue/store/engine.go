//go:build linux

package store

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/job"
)

const engineNoteVersion = 1

// An engineNote names the engine that has an upload's image, where that is not Docker.
type engineNote struct {
	Version int    `json:"version"`
	Runtime string `json:"runtime"`
}

func (c Code) engineFile() string { return filepath.Join(filepath.Dir(c.Frozen), "engine") }

// NoteEngine has the code's tasks run by that runtime.
func (c Code) NoteEngine(runtime string) error {
	text, err := json.Marshal(engineNote{Version: engineNoteVersion, Runtime: runtime})
	if err != nil {
		return err
	}
	return writeFile(c.engineFile(), string(text)+"\n")
}

// RuntimeOf returns the runtime of a task on this host. The task itself does not say which engine, since it may move to another.
func (c Code) RuntimeOf(task job.Spec) string {
	if !task.TakesAnyEngine() {
		return task.Runtime
	}
	var note engineNote
	text, _ := os.ReadFile(c.engineFile()) // there is none for Docker
	_ = json.Unmarshal(text, &note)
	return cmp.Or(note.Runtime, task.Runtime)
}
