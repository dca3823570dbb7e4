package docker

import "testing"

func TestAnImageIsOneInEveryStore(t *testing.T) {
	withCheck := func(id, check string) Image {
		image, err := ParseImage([]byte(`[{"Id": "` + id + `", "Config": {"Healthcheck": ` + check + `}}]`))
		if err != nil {
			t.Fatal(err)
		}
		return image
	}
	sent := withCheck("classic", `{"Test": ["CMD", "true"], "Interval": 5000000000}`)
	for check, want := range map[string]bool{
		`{"Interval": 5000000000, "Test": ["CMD", "true"]}`:                                   true,
		`{"Test": ["CMD", "true"], "Interval": 5000000000, "Retries": 0, "StartInterval": 1}`: true,
		`{"Test": ["CMD", "true"], "Interval": 6000000000}`:                                   false,
		`null`: false,
	} {
		if got := withCheck("containerd", check).Is(sent); got != want {
			t.Errorf("%s: got %t", check, got)
		}
	}
}

func TestFullReference(t *testing.T) {
	for name, want := range map[string]string{
		"bench:2":                      "docker.io/library/bench:2",
		"lab/bench:2":                  "docker.io/lab/bench:2",
		"docker.io/bench:2":            "docker.io/library/bench:2",
		"index.docker.io/lab/bench:2":  "docker.io/lab/bench:2",
		"localhost/fleet/a/b/train:2":  "localhost/fleet/a/b/train:2",
		"registry.example:5000/b:v1.2": "registry.example:5000/b:v1.2",
	} {
		if got := FullReference(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
