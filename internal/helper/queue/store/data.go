//go:build linux

package store

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/job"
)

const dataNoteVersion = 1

// A dataNote has the [data] that an upload was made with, whose links are among its files.
type dataNote struct {
	Version int      `json:"version"`
	Data    job.Data `json:"data"`
}

func (c Code) dataFile() string { return filepath.Join(filepath.Dir(c.Frozen), "data") }

// NoteData keeps what Data returns.
func (c Code) NoteData(data job.Data) error {
	if len(data) == 0 {
		return nil
	}
	text, err := json.Marshal(dataNote{Version: dataNoteVersion, Data: data})
	if err != nil {
		return err
	}
	return writeFile(c.dataFile(), string(text)+"\n")
}

// Data returns the folders that the code has links to.
func (c Code) Data() job.Data {
	var note dataNote
	text, _ := os.ReadFile(c.dataFile()) // most code has none
	_ = json.Unmarshal(text, &note)
	return note.Data
}
