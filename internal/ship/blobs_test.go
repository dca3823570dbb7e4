package ship

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestTheBlobsOfAHost(t *testing.T) {
	const (
		files = "file blobs/sha256/a 10 1f8b0800\nfile blobs/sha256/b 20 28b52ffd\nfile blobs/sha256/c 30 62696e2f\nfile empty 0 \n"
		known = "{" + tarType + "+gzip sha256:a 10 map[]}"
	)
	manifest := func(layers ...string) string {
		return `manifest [{"Layers":["blobs/sha256/` + strings.Join(layers, `","blobs/sha256/`) + `"]}]` + "\n"
	}
	for listing, want := range map[string]string{
		files + manifest("a", "b", "c"):    "[" + known + " {" + tarType + "+zstd sha256:b 20 map[]} {" + tarType + " sha256:c 30 map[]}]",
		files + manifest("a", "gone", "c"): "[" + known + "]",
		files:                              "[]",
	} {
		if got := fmt.Sprint(parseBlobs(listing)); got != want {
			t.Errorf("got %s, want %s, of\n%s", got, want, listing)
		}
	}
}

func digestOf(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }

// unpack returns the names and contents of a part's files, as one text.
func unpack(t *testing.T, p part) string {
	t.Helper()
	unpacked, err := gzip.NewReader(p)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if err != nil {
			return text.String()
		}
		content, _ := io.ReadAll(files)
		fmt.Fprintf(&text, "%s=%s\n", header.Name, content)
	}
}

func TestAManifestNamesTheBlobsThatTheHostHas(t *testing.T) {
	old := []string{"a=one", "b=two", "c={}", `manifest.json=[{"Config":"c","Layers":["a","b"]}]`}
	oci := append([]string{"index.json=own", "oci-layout={}"}, old...)
	for _, c := range []struct {
		name       string
		whole      []string
		hostHas    string
		isOwnIndex bool
	}{
		{"the same blob", oci, digestOf("one"), true},
		{"the layer in another compression", oci, "sha256:packed", false},
		{"an archive with no index", old, digestOf("one"), false},
	} {
		var a archive
		defer a.data.Close()
		if err := a.read(saved(t, c.whole...)); err != nil {
			t.Fatal(err)
		}
		got := unpack(t, a.onBlobs("bench:2", []blob{{Digest: c.hostHas}}))
		isRight := strings.Contains(got, "index.json=own")
		if !c.isOwnIndex {
			isRight = !isRight && strings.Contains(got, `"docker.io/library/bench:2"`) && !strings.Contains(got, "oci-layout={}") &&
				strings.Contains(got, c.hostHas) && strings.Contains(got, digestOf("two")) && strings.Contains(got, digestOf("{}"))
		}
		if !isRight || strings.Contains(got, "a=one") || !strings.Contains(got, "b=two") {
			t.Errorf("%s: got\n%s", c.name, got)
		}
	}
}
