package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/ship"
	"github.com/fleet/fleet/internal/timing"
)

// getImages returns when every host has the image or has failed.
func (r *rollout) getImages(ctx context.Context, run int) {
	pulls := r.watchPulls()
	defer pulls.stop()
	r.each(ctx, r.active(), func(h *hostRollout, ctx context.Context) error { return pulls.getImage(ctx, h, run) })
}

// getImage begins the sample of a run. Run 0 is not timed.
func (h *hostRollout) getImage(ctx context.Context, run int) (err error) {
	h.Step("image", "")
	began := time.Now()
	if h.rollout.Ship {
		h.image, err = h.receiveImage(ctx)
	} else {
		h.image, err = h.pullImage(ctx)
	}
	sample := timing.Sample{Run: run}
	if err == nil {
		h.outcome.ImageID = h.image.ID
		sample.Image = secondsSince(began)
	}
	if run > 0 {
		h.outcome.Samples = append(h.outcome.Samples, sample)
	}
	return err
}

func (h *hostRollout) receiveImage(ctx context.Context) (docker.Image, error) {
	delivery, err := ship.Receive(ctx, h.Host, h.rollout.source, ship.Options{})
	h.outcome.BytesSent += delivery.Bytes
	return delivery.Image, err
}

func (h *hostRollout) pullImage(ctx context.Context) (docker.Image, error) {
	r := h.rollout
	if r.Pull != config.PullAlways && !r.Cold {
		if image, err := h.localImage(ctx); err != nil || image.ID != "" {
			return image, err
		}
	}
	if err := docker.Pull(ctx, h.Conn, r.Image, h.Log("image")); err != nil {
		return docker.Image{}, err
	}
	return docker.InspectImage(ctx, h.Conn, r.Image)
}

// localImage returns the image that the host has, or none if that may be pulled.
func (h *hostRollout) localImage(ctx context.Context) (docker.Image, error) {
	r := h.rollout
	image, err := docker.InspectImage(ctx, h.Conn, r.Image)
	if err == nil && image.ID == "" && r.Pull == config.PullNever {
		err = hint.With(fmt.Errorf("there is no image %s, and pull is never", r.Image), "use --pull missing, or send your own copy with --ship")
	}
	return image, err
}

// A hostImage is the image that a host has under the rollout's name for it.
type hostImage struct {
	host  string
	image docker.Image
}

func imagesOf(some []*hostRollout) (images []hostImage) {
	for _, h := range some {
		images = append(images, hostImage{h.Target.Name, h.image})
	}
	return images
}

const imagesDiffer = "the images differ"

func (r *rollout) checkSameImage(images []hostImage) error {
	type group struct {
		image docker.Image
		hosts []string
	}
	var groups []group
	for _, its := range images {
		i := slices.IndexFunc(groups, func(g group) bool { return g.image.Is(its.image) || g.image.SharesDigest(its.image) })
		if i < 0 {
			groups = append(groups, group{its.image, []string{its.host}})
		} else {
			groups[i].hosts = append(groups[i].hosts, its.host)
		}
	}
	if len(groups) < 2 {
		return nil
	}
	text := r.Image + " is not the same image on all hosts:"
	for _, g := range groups {
		text += "\n" + docker.ShortImageID(g.image.ID) + " on " + strings.Join(g.hosts, ", ")
	}
	return hint.With(errors.New(text), "get one for all with --pull always, or with --ship --from %s", images[0].host)
}
