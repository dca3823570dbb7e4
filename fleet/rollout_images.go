package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/ship"
)

// getImages returns when every host has the image or has failed.
func (r *rollout) getImages(ctx context.Context, run int) {
	pulls := r.watchPulls()
	defer pulls.stop()
	r.each(ctx, r.active(), func(b *berth, ctx context.Context) error { return pulls.getImage(ctx, b, run) })
}

// A pullWatch follows the hosts' progress. Once one has the image, a pull that stays silent for PullTimeout is given up.
type pullWatch struct {
	heard        map[string]chan struct{}
	lastHeard    atomic.Int64 // when any host's image last made progress, in Unix nanoseconds
	waiting      chan struct{}
	beginWaiting func()
	stop         func()
}

func (r *rollout) watchPulls() *pullWatch {
	w := &pullWatch{heard: map[string]chan struct{}{}, waiting: make(chan struct{})}
	w.beginWaiting = sync.OnceFunc(func() { close(w.waiting) })
	for _, b := range r.berths {
		w.heard[b.Target.Name] = make(chan struct{}, 1)
	}
	options := &r.fleet.pool.Options
	tell := options.Progress
	options.Progress = func(event Event) {
		if event.Log || event.Done > 0 {
			w.lastHeard.Store(time.Now().UnixNano())
		}
		select {
		case w.heard[event.Host] <- struct{}{}:
		default:
		}
		tell(event)
	}
	w.stop = func() { options.Progress = tell }
	return w
}

func (w *pullWatch) silence() time.Duration { return time.Since(time.Unix(0, w.lastHeard.Load())) }

func (w *pullWatch) getImage(ctx context.Context, b *berth, run int) error {
	r := b.rollout
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !r.Ship { // which watches its own bytes
		go cancelOnSilence(ctx, w.waiting, w.heard[b.Target.Name], time.Duration(r.PullTimeout), cancel)
	}
	err := b.getImage(ctx, run)
	if err == nil {
		w.beginWaiting()
	} else if errors.Is(context.Cause(ctx), errSilent) {
		return hint.With(fmt.Errorf("the pull of %s said nothing for %v while other hosts had the image", r.Image, time.Duration(r.PullTimeout)),
			"try 'docker pull' on the host; if its link is only slow, raise --pull-timeout")
	}
	return err
}

var errSilent = errors.New("silent")

func cancelOnSilence(ctx context.Context, begin, heard <-chan struct{}, limit time.Duration, cancel context.CancelCauseFunc) {
	select {
	case <-begin:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		select {
		case <-time.After(limit):
			cancel(errSilent)
		case <-heard:
		case <-ctx.Done():
		}
	}
}

const imagesDiffer = "the images differ"

func (r *rollout) checkSameImage(berths []*berth) error {
	var (
		kinds []docker.Image
		hosts [][]string
	)
	for _, b := range berths {
		i := slices.IndexFunc(kinds, func(kind docker.Image) bool { return kind.Is(b.image) || kind.SharesDigest(b.image) })
		if i < 0 {
			i, kinds, hosts = len(kinds), append(kinds, b.image), append(hosts, nil)
		}
		hosts[i] = append(hosts[i], b.Target.Name)
	}
	if len(kinds) < 2 {
		return nil
	}
	text := r.Image + " is not the same image on all hosts:"
	for i, kind := range kinds {
		text += "\n" + docker.ShortImageID(kind.ID) + " on " + strings.Join(hosts[i], ", ")
	}
	return hint.With(errors.New(text), "get one for all with --pull always, or with --ship --from %s", hosts[0][0])
}

func (b *berth) lacksImage() error {
	return hint.With(fmt.Errorf("there is no image %s, and pull is never", b.rollout.Image), "use --pull missing, or send your own copy with --ship")
}

// getImage begins the sample of a run. Run 0 is not timed.
func (b *berth) getImage(ctx context.Context, run int) (err error) {
	r, began := b.rollout, time.Now()
	b.Step("image", "")
	sample := Sample{Run: run}
	if run > 0 {
		defer func() { b.result.Samples = append(b.result.Samples, sample) }()
	}
	if r.Ship {
		got, failed := ship.Receive(ctx, b.Host, r.source, ShipOptions{})
		b.image, b.result.BytesSent, err = got.Image, b.result.BytesSent+got.Bytes, failed
	} else {
		b.image, err = b.pull(ctx)
	}
	if err == nil {
		b.result.ImageID, sample.Image = b.image.ID, new(time.Since(began).Round(time.Millisecond).Seconds())
	}
	return err
}

func (b *berth) pull(ctx context.Context) (docker.Image, error) {
	r := b.rollout
	if r.Pull != config.PullAlways && !r.Cold {
		if image, err := docker.InspectImage(ctx, b.Conn, r.Image); err != nil || image.ID != "" {
			return image, err
		} else if r.Pull == config.PullNever {
			return image, b.lacksImage()
		}
	}
	err := docker.Pull(ctx, b.Conn, r.Image, b.Log("image"))
	if err != nil {
		return docker.Image{}, err
	}
	return docker.InspectImage(ctx, b.Conn, r.Image)
}
