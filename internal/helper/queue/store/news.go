//go:build linux

package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

const newsFile = "news.json"

// SetNews replaces the order to tell of the batch's end.
func (s *Spool) SetNews(news spool.News) error {
	if news.To.IsZero() {
		return remove(s.path(newsFile))
	}
	text, err := json.Marshal(news)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(spool.NewsDir(s.Dir, s.ID), 0o700); err != nil {
		return err
	}
	return s.update(newsFile, string(text)+"\n")
}

// OwesNews reports whether the batch's end has yet to be told.
func (s *Spool) OwesNews() bool { return exists(s.path(newsFile)) }

// News returns what SetNews last wrote.
func (s *Spool) News() (spool.News, error) {
	var news spool.News
	text, err := os.ReadFile(s.path(newsFile))
	if err == nil {
		err = json.Unmarshal(text, &news)
	}
	if err == nil && news.Version != spool.NewsVersion {
		err = fmt.Errorf("%s was written by another fleet", s.path(newsFile))
	}
	return news, err
}

// MarkTold reports whether the caller is the first to tell the news of that id, with so many tasks unknown.
// With none unknown, the order is carried out, and its secret is removed.
func (s *Spool) MarkTold(id string, unknown int) (isFirst bool) {
	err := os.Mkdir(filepath.Join(spool.NewsDir(s.Dir, s.ID), fmt.Sprint(id, "-", unknown)), 0o700)
	if news, _ := s.News(); unknown == 0 && news.ID == id {
		_ = os.Remove(s.path(newsFile)) // else the mark keeps it from being told again
	}
	return !errors.Is(err, fs.ErrExist) // on a full disk, twice is better than never
}

// TroubleFile returns the file whose last line a client shows as a warning.
func (s *Spool) TroubleFile() string { return s.path(troubleFile) }

// HasTasks reports whether any waits or runs here.
func (s *Spool) HasTasks() bool {
	// The queue twice, since a retry goes back there.
	return s.HasQueued() || holdsAny(s.path(runningDir)) || s.HasQueued()
}

// Tally counts those of a job.BatchNews's open tasks that have ended here, and were not handed on.
func (s *Spool) Tally(open map[string]int) (job.Tally, error) {
	counts := func(entry spool.Entry) bool {
		least, isOpen := open[entry.Task]
		return isOpen && entry.Seq >= least
	}
	texts := map[spool.Entry]string{}
	err := eachLine(s.path(packedFile), 0, math.MaxInt64, func(packed string) error {
		if entry, line, ok := spool.ParsePackedLine(packed); ok && counts(entry) {
			texts[entry] += strings.TrimSpace(line) + "\n"
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return job.Tally{}, err
	}
	err = s.eachRecorded(func(entry spool.Entry) bool {
		if counts(entry) {
			texts[entry], _ = s.RecordText(entry) // a task whose record cannot be read stays unknown
		}
		return true
	})
	var tally job.Tally
	for entry, text := range texts {
		if record := spool.ParseRecord(entry, text); record.Sent == nil {
			tally.Count(record.State.OfJob())
		}
	}
	return tally, err
}
