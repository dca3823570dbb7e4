//go:build linux

package provenance

import (
	"bytes"
	"encoding/json"
	"os"
	"path"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// NoteSubmitted begins the records of jobs that a scheduler is to run. Their nodes have only sh, and add
// each attempt before the last line. So the first attempt is an empty one, which readers pass over.
func NoteSubmitted(dirs hostdir.Dirs, records []job.Record) error {
	for _, record := range records {
		text, err := json.Marshal(record)
		if err != nil {
			return err
		}
		text = append(bytes.TrimSuffix(text, []byte("}")), ",\n\"attempts\": [{\n}]}\n"...)
		name := dirs.Record(record.Spec.ID)
		if err := os.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Withdraw undoes NoteSubmitted.
func Withdraw(dirs hostdir.Dirs, records []job.Record) {
	for _, record := range records {
		os.Remove(dirs.Record(record.Spec.ID))
	}
}
