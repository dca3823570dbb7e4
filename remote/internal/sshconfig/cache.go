package sshconfig

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/remote/internal/syncx"
)

const (
	// indexLife bounds how long a file that is new to an Include's pattern goes unseen.
	indexLife = time.Second
	// samplesNeeded is how many answers of ssh it takes to trust a class of hosts.
	samplesNeeded = 2
	// sampleTimeout is how long other requests wait for those answers.
	sampleTimeout = 50 * time.Millisecond
)

// A configCache lets hosts that get the same lines of the ssh config share an answer
// of ssh -G, which costs as much as a third of a login. It lives only in memory.
type configCache struct {
	begun, ended atomic.Int32
	sampled      chan struct{} // closed when the first requests have ended

	mu      sync.Mutex
	index   *configIndex // nil when ssh must be asked about every host
	indexed time.Time
	classes map[classKey]*hostClass
}

type classKey struct {
	request Request // without its host
	lines   string
}

// A hostClass is the hosts that differ by nothing but their names. ssh's answer for
// one is used for the others only once it has predicted the answer for a second.
type hostClass struct {
	model           *Settings
	proven, refuted bool
}

// awaitSamples lets the first requests go ahead, and briefly holds back the rest.
func (c *configCache) awaitSamples(ctx context.Context) (done func()) {
	if c.begun.Add(1) <= samplesNeeded {
		return func() {
			if c.ended.Add(1) == samplesNeeded {
				close(c.sampled)
			}
		}
	}
	defer syncx.PauseTimeout(ctx)()
	select {
	case <-c.sampled:
	case <-time.After(sampleTimeout):
	case <-ctx.Done():
	}
	return func() {}
}

func (c *configCache) isFresh() bool {
	return time.Since(c.indexed) < indexLife && (c.index == nil || c.index.isCurrent())
}

// classOf returns nil for a host whose settings cannot be predicted.
func (c *configCache) classOf(wanted Request) (*hostClass, hostLines) {
	if c.index == nil {
		return nil, hostLines{}
	}
	host, ok := c.index.linesFor(wanted.Host)
	if !ok {
		return nil, host
	}
	wanted.Host = ""
	key := classKey{wanted, host.lines}
	if c.classes[key] == nil {
		c.classes[key] = new(hostClass)
	}
	return c.classes[key], host
}

// lookUp returns nil if ssh has to be asked.
func (c *configCache) lookUp(wanted Request) *Settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isFresh() {
		return nil
	}
	class, host := c.classOf(wanted)
	if class == nil || !class.proven || class.refuted {
		return nil
	}
	return class.model.renamed(wanted.Host, host)
}

// add records an answer, for which ssh read files.
func (c *configCache) add(wanted Request, answer *Settings, files []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isFresh() || c.index != nil && !slices.Equal(files, c.index.files) {
		c.index = nil
		c.indexed = time.Now()
		c.classes = map[classKey]*hostClass{}
		if len(files) > 0 { // else this ssh may not tell what it reads
			c.index = readIndex(files)
		}
	}
	class, host := c.classOf(wanted)
	switch {
	case class == nil:
	case answer.Hostname != host.hostname:
		class.refuted = true
	case class.model == nil:
		class.model = answer
	case !reflect.DeepEqual(class.model.renamed(wanted.Host, host), answer):
		class.refuted = true
	case class.model.Alias != answer.Alias && class.model.Hostname != answer.Hostname:
		class.proven = true // no other setting depends on either name
	}
}

// renamed returns the settings of another host of the class, or nil if they cannot be predicted.
func (s *Settings) renamed(alias string, host hostLines) *Settings {
	other := *s
	other.Alias = alias
	other.Hostname = host.hostname
	if s.ControlPath == "" {
		return &other
	}
	// Versions of ssh differ on whether %C covers the jump host.
	for _, hashed := range []string{"%l%h%p%r", "%l%h%p%r%j"} {
		for _, written := range host.controlPaths {
			if s.expandControlPath(written, hashed) == s.ControlPath {
				other.ControlPath = other.expandControlPath(written, hashed)
				return &other
			}
		}
	}
	return nil
}

func (s *Settings) expandControlPath(written, hashed string) string {
	sum := sha1.Sum([]byte(s.ExpandTokens(hashed)))
	return s.ExpandPath(strings.NewReplacer("%%", "%%", "%C", hex.EncodeToString(sum[:])).Replace(written))
}
