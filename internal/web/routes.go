package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"embed"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/report"
)

//go:embed page
var page embed.FS

const (
	jsonType    = "application/json"
	metricsType = "text/plain; version=0.0.4; charset=utf-8"
)

// The system's own table will not do: Windows may call a script plain text, which a browser then refuses.
var fileTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

func routes(board *Board) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", serveFile)
	mux.Handle("GET /api/lab", &sharedAnswer{contentType: jsonType, build: func(now time.Time) []byte {
		return report.Encode(report.NewLab(board.glances(now), now))
	}})
	mux.HandleFunc("GET /api/usage", board.serveUsage)
	mux.Handle("GET /metrics", &sharedAnswer{contentType: metricsType, build: func(now time.Time) []byte {
		return metrics(board.glances(now))
	}})
	return mux
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	send(w, fileTypes[path.Ext(name)], content)
}

func send(w http.ResponseWriter, contentType string, content []byte) {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(content) // fails only if the visitor has gone
}

// sharedLife is how long all visitors get the same answer.
const sharedLife = 400 * time.Millisecond

// A sharedAnswer is built and compressed once for all who ask at about the same time.
type sharedAnswer struct {
	contentType string
	build       func(now time.Time) []byte

	mu                sync.Mutex
	built             time.Time
	plain, compressed []byte
}

func (a *sharedAnswer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, compressed := a.current()
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		content = compressed
	}
	send(w, a.contentType, content)
}

func (a *sharedAnswer) current() (plain, compressed []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.built) > sharedLife {
		a.plain = a.build(time.Now())
		a.compressed = compress(a.plain)
		a.built = time.Now()
	}
	return a.plain, a.compressed
}

func compress(content []byte) []byte {
	var compressed bytes.Buffer
	// The level is valid, and a Buffer does not fail.
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	_, _ = writer.Write(content)
	_ = writer.Close()
	return compressed.Bytes()
}
