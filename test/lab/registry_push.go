package lab

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
)

// ImageConfig is what a Dockerfile's ENTRYPOINT, CMD, ENV, WORKDIR and USER would set.
type ImageConfig struct {
	Entrypoint, Cmd, Env []string `json:",omitempty"`
	WorkingDir, User     string   `json:",omitempty"`
}

// Push gives a registry without a login the files of lab/base as NAME:TAG, and returns the image's whole name. It needs no Docker.
func (r *Registry) Push(t T, nameAndTag string, config ImageConfig) string {
	t.Helper()
	name, tag, _ := strings.Cut(nameAndTag, ":")
	layer, err := baseLayer()
	must(t, err)
	config.Env = append([]string{"PATH=/usr/local/bin:/usr/bin:/bin"}, config.Env...)
	description, err := json.Marshal(map[string]any{
		"architecture": runtime.GOARCH, "os": "linux", "config": config,
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{digestOf(layer)}},
	})
	must(t, err)
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	manifest, err := json.Marshal(map[string]any{
		"schemaVersion": 2, "mediaType": manifestType,
		"config": r.pushBlob(t, name, "application/vnd.oci.image.config.v1+json", description),
		"layers": []any{r.pushBlob(t, name, "application/vnd.oci.image.layer.v1.tar", layer)},
	})
	must(t, err)
	send(t, http.MethodPut, fmt.Sprintf("http://%s/v2/%s/manifests/%s", r.Address, name, tag), manifestType, manifest)
	return r.Address + "/" + nameAndTag
}

// pushBlob returns the blob's entry for a manifest.
func (r *Registry) pushBlob(t T, name, mediaType string, blob []byte) map[string]any {
	t.Helper()
	location := send(t, http.MethodPost, fmt.Sprintf("http://%s/v2/%s/blobs/uploads/", r.Address, name), "", nil)
	send(t, http.MethodPut, location+"&digest="+digestOf(blob), "application/octet-stream", blob)
	return map[string]any{"mediaType": mediaType, "size": len(blob), "digest": digestOf(blob)}
}

func send(t T, method, url, contentType string, body []byte) (location string) {
	t.Helper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", contentType)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		answer, _ := io.ReadAll(response.Body) // the status says enough
		t.Fatalf("%s %s: %s %s", method, url, response.Status, answer)
	}
	return response.Header.Get("Location")
}

func digestOf(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }

func baseLayer() ([]byte, error) {
	if err := buildImages(); err != nil {
		return nil, err
	}
	archive, err := os.ReadFile(imageArchive)
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(bytes.NewReader(archive))
	for {
		file, err := files.Next()
		if err != nil {
			return nil, err
		}
		if file.Name == "layer.tar" {
			return io.ReadAll(files)
		}
	}
}
