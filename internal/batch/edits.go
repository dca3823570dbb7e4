package batch

import (
	"reflect"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/config"
)

// An editWatcher follows edits of fleet.toml.
type editWatcher struct {
	*batch
	lookedAt time.Time
	config   *config.Config // as last read
	problem  string
}

// look takes an edit once it has read the same twice, since half a file may be valid too.
func (w *editWatcher) look() {
	if time.Since(w.lookedAt) < reload {
		return
	}
	config, targets, err := w.Hosts()
	stable := reflect.DeepEqual(config, w.config)
	w.lookedAt, w.config = time.Now(), config
	if err != nil {
		w.config = nil
		if err.Error() != w.problem {
			w.Observer.Warn("the configuration is ignored until it can be read: " + err.Error())
		}
		w.problem = err.Error()
		return
	}
	w.problem = ""
	w.change(func() {
		b := w.batch
		if !stable || reflect.DeepEqual(config, b.config) {
			return
		}
		b.config = config
		for _, s := range b.batchHosts {
			s.wanted = slices.Contains(targets, s.target)
		}
		for _, target := range targets {
			if !slices.ContainsFunc(b.batchHosts, func(s *batchHost) bool { return s.target == target }) {
				b.batchHosts = append(b.batchHosts, &batchHost{batch: b, target: target, wanted: true})
			}
		}
		b.updateSettings()
	})
}
