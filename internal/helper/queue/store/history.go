//go:build linux

package store

import (
	"encoding/json"
	"os"

	"github.com/fleet/fleet/internal/spool"
)

// A History is how the batch's tasks have done on this host.
type History struct {
	Generation string `json:"generation"`
	PeakMiB    int    `json:"peak_mib,omitempty"` // the most memory that one has used on a card
	// Failures counts the attempts that have failed before the first one succeeded.
	Failures     int  `json:"failures,omitempty"`
	HasSucceeded bool `json:"has_succeeded,omitempty"`
}

// History returns that of the settings' generation.
func (s *Spool) History(settings spool.Settings) History {
	var history History
	text, _ := os.ReadFile(s.path(historyFile)) // then it does not parse
	if json.Unmarshal(text, &history) != nil || history.Generation != settings.Generation {
		return History{Generation: settings.Generation}
	}
	return history
}

// AddToHistory takes the spool's lock.
func (s *Spool) AddToHistory(settings spool.Settings, add func(*History)) error {
	return s.Locked(func() error {
		history := s.History(settings)
		add(&history)
		text, err := json.Marshal(history)
		if err != nil {
			return err
		}
		return s.update(historyFile, string(text)+"\n")
	})
}
