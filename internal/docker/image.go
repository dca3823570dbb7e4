package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// An Image is the part of docker image inspect that tells it from others. The zero value is none.
type Image struct {
	ID           string
	RepoDigests  []string
	Architecture string
	Created      string
	RootFS       struct{ Layers []string }
	Config       imageSettings
}

type imageSettings struct {
	Env, Cmd, Entrypoint         []string            `json:",omitempty"`
	User, WorkingDir, StopSignal string              `json:",omitempty"`
	Labels                       map[string]string   `json:",omitempty"`
	ExposedPorts, Volumes        map[string]struct{} `json:",omitempty"`
	Healthcheck                  healthCheck         `json:",omitzero"`
}

// A healthCheck leaves out StartInterval, which a Docker before 25 keeps and does not show.
type healthCheck struct {
	Test                           []string      `json:",omitempty"`
	Interval, Timeout, StartPeriod time.Duration `json:",omitempty"`
	Retries                        int           `json:",omitempty"`
}

// ParseImage reads what docker image inspect prints of one image.
func ParseImage(out []byte) (Image, error) {
	var images []Image
	if err := json.Unmarshal(out, &images); err != nil {
		return Image{}, hint.With(fmt.Errorf("the answer of docker image inspect cannot be read: %w", err),
			"check that 'docker' there is Docker's own")
	}
	if len(images) == 0 {
		return Image{}, nil
	}
	return images[0], nil
}

// Is reports whether both are one image. Ids alone do not tell: the classic
// store takes them from an image's config, and containerd's from its manifest.
func (i Image) Is(other Image) bool {
	if i.ID == other.ID || i.ID == "" || other.ID == "" {
		return i.ID == other.ID
	}
	type content struct {
		created  int64
		layers   []string
		settings []byte
	}
	contentOf := func(i Image) content {
		created, _ := time.Parse(time.RFC3339Nano, i.Created) // an image may have no date
		settings, _ := json.Marshal(i.Config)                 // it was read as JSON
		return content{created.UnixNano(), i.RootFS.Layers, settings}
	}
	return reflect.DeepEqual(contentOf(i), contentOf(other))
}

// SharesDigest reports whether both were pulled as one image, if for different processors.
func (i Image) SharesDigest(other Image) bool {
	return slices.ContainsFunc(i.RepoDigests, func(digest string) bool { return slices.Contains(other.RepoDigests, digest) })
}

// ShortImageID returns an id as Docker lists it.
func ShortImageID(id string) string { return container.ShortID(strings.TrimPrefix(id, "sha256:")) }

// InspectImage returns the host's image of that name, or none.
func InspectImage(ctx context.Context, conn *remote.Conn, name string) (Image, error) {
	out, err := conn.Run(ctx, sh.Script{Name: "docker image inspect", Text: `docker image inspect "$1"`, Args: []string{name}})
	if exit, failed := errors.AsType[*remote.ExitError](err); failed && strings.Contains(exit.Stderr, "No such image") {
		return Image{}, nil
	} else if err != nil {
		return Image{}, Explain(err)
	}
	return ParseImage(out)
}

// Explain returns the reason, with its next step, why a script's call of docker failed.
func Explain(err error) error {
	exit, failed := errors.AsType[*remote.ExitError](err)
	switch {
	case hint.Of(err) != "" || errors.Is(err, context.Canceled):
		return err
	case failed && exit.Code == 127:
		return container.Inventory{Access: container.Absent}.Err()
	case failed && strings.Contains(exit.Stderr, "permission denied while trying to connect"):
		return container.Inventory{Access: container.Denied}.Err()
	case failed && mentions(exit.Stderr, "Cannot connect to", "failed to connect to the docker API"):
		return container.Inventory{Access: container.Down}.Err()
	case failed && strings.Contains(exit.Stderr, "no space left"):
		return hint.With(err, "make room on the host; 'docker system df' shows what takes it")
	}
	return hint.With(err, "try 'docker image ls' on the host")
}

// Pull fetches an image from its registry, and passes on Docker's lines.
func Pull(ctx context.Context, conn *remote.Conn, name string, log func(line string)) error {
	script := sh.Script{Name: "docker pull", Text: `docker image pull "$1"`, Args: []string{name}, Timeout: sh.NoTimeout}
	err := conn.Stream(ctx, script, lines.NewWriter(log), io.Discard)
	if exit, failed := errors.AsType[*remote.ExitError](err); failed {
		return hint.With(fmt.Errorf("cannot pull %s:\n%s", name, strings.TrimPrefix(exit.Error(), "Error response from daemon: ")),
			"check the image's name and its registry, log in with 'fleet docker-login', or send your own copy with 'fleet ship IMAGE'")
	}
	return err
}

// ImageUsers returns the ids of the containers that keep an image from being removed.
func ImageUsers(ctx context.Context, conn *remote.Conn, id string) ([]string, error) {
	out, err := conn.Run(ctx, sh.Script{
		Name: "docker ps", Args: []string{id},
		Text: `docker ps -aq -f "ancestor=$1" | xargs -r docker inspect --format '{{.Image}} {{.ID}}' | sed -n "s/^$1 //p"`,
	})
	return strings.Fields(string(out)), Explain(err)
}

// RemoveImage takes the name away, and reports whether the image went with it.
func RemoveImage(ctx context.Context, conn *remote.Conn, name string) (gone bool, err error) {
	out, err := conn.Run(ctx, sh.Script{Name: "docker rmi", Text: `docker rmi "$1"`, Args: []string{name}, Timeout: 10 * time.Minute})
	return strings.Contains(string(out), "Deleted: "), Explain(err)
}

// FullReference returns an image's name with the registry that Docker takes for granted, as containerd stores it.
func FullReference(name string) string {
	registry, rest, hasSlash := strings.Cut(name, "/")
	isRegistry := hasSlash && (strings.ContainsAny(registry, ".:") || registry == "localhost" || registry != strings.ToLower(registry))
	if !isRegistry {
		rest = name
	} else if registry != "docker.io" && registry != "index.docker.io" {
		return name
	}
	if !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	return "docker.io/" + rest
}
