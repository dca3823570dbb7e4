package ship

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed blobs.sh
var blobsScript string

// A blob is a file of the containerd store, as a manifest names it. One layer is another blob in each compression.
type blob struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Size        int64             `json:"size"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

const (
	configType   = "application/vnd.oci.image.config.v1+json"
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	tarType      = "application/vnd.oci.image.layer.v1.tar"
	magicSize    = 4
)

// layerType tells a layer's compression by its first bytes.
func layerType(magic []byte) string {
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return tarType + "+gzip"
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		return tarType + "+zstd"
	}
	return tarType
}

// sharedBlobs returns the blobs in which a host's containerd store keeps the shared layers, from the lowest up. An image may
// lack its blobs, since Docker pulls none for a layer that it has unpacked already. What cannot be listed is sent.
func sharedBlobs(ctx context.Context, conn *remote.Conn, bases []base) (most []blob) {
	for _, b := range bases {
		if b.shared <= len(most) {
			break
		}
		out, err := conn.Run(ctx, sh.Script{Name: "docker save", Text: blobsScript, Args: []string{b.id}, Timeout: loadTimeout})
		if err != nil {
			break
		}
		if blobs := parseBlobs(string(out)); len(blobs) > len(most) {
			most = blobs[:min(b.shared, len(blobs))]
		}
	}
	return most
}

// parseBlobs ends at the first layer whose blob the host lacks.
func parseBlobs(listing string) (layers []blob) {
	var image savedImage
	files := map[string]blob{}
	for line := range strings.Lines(listing) {
		if manifest, found := strings.CutPrefix(line, "manifest "); found {
			image, _ = parseManifest([]byte(manifest)) // without it, no layer is known
		} else if fields := strings.Fields(line); len(fields) == 4 && strings.HasPrefix(line, "file blobs/") {
			name := fields[1]
			size, _ := strconv.ParseInt(fields[2], 10, 64)
			magic, _ := hex.DecodeString(fields[3])
			files[name] = blob{MediaType: layerType(magic), Digest: path.Base(path.Dir(name)) + ":" + path.Base(name), Size: size}
		}
	}
	for _, name := range image.Layers {
		if files[name].Size == 0 {
			break
		}
		layers = append(layers, files[name])
	}
	return layers
}

// A file is one that is added to an archive.
type file struct {
	name    string
	content []byte
}

type ociManifest struct {
	SchemaVersion int    `json:"schemaVersion"`
	MediaType     string `json:"mediaType"`
	Config        blob   `json:"config"`
	Layers        []blob `json:"layers"`
}

type ociIndex struct {
	SchemaVersion int    `json:"schemaVersion"`
	Manifests     []blob `json:"manifests"`
}

// ociFiles returns the files that make an archive an OCI layout of one image. name is its full reference.
func ociFiles(name string, config blob, layers []blob) []file {
	config.MediaType = configType
	manifest := toJSON(ociManifest{SchemaVersion: 2, MediaType: manifestType, Config: config, Layers: layers})
	sum := fmt.Sprintf("%x", sha256.Sum256(manifest))
	named := blob{
		MediaType:   manifestType,
		Digest:      "sha256:" + sum,
		Size:        int64(len(manifest)),
		Annotations: map[string]string{"io.containerd.image.name": name},
	}
	return []file{
		{"blobs/sha256/" + sum, manifest},
		{indexName, toJSON(ociIndex{SchemaVersion: 2, Manifests: []blob{named}})},
		{layoutName, []byte(`{"imageLayoutVersion":"1.0.0"}`)},
	}
}

func toJSON[T ociManifest | ociIndex](value T) []byte {
	text, _ := json.Marshal(value) // plain data cannot fail
	return text
}
