package transfer

import "sync"

// A meter counts the bytes that are written to it, and reports them as progress.
type meter struct {
	total int64

	mu     sync.Mutex
	done   int64
	report func(done, total int64) // may be nil
}

func newMeter(report func(done, total int64)) *meter { return &meter{report: report} }

func (m *meter) Write(p []byte) (int, error) {
	m.add(int64(len(p)))
	return len(p), nil
}

func (m *meter) add(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += n
	if m.report != nil {
		m.report(min(m.done, m.total), m.total)
	}
}

// stop ends the reports of workers that outlive their transfer.
func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.report = nil
}
