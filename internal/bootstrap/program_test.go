package bootstrap

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestOnlyAStaticLinuxProgramForAnyCPUSendsItself(t *testing.T) {
	for settings, want := range map[string]bool{
		"GOOS=linux GOAMD64=v1 CGO_ENABLED=0 -buildmode=exe":    true,
		"GOOS=linux GOARM64=v8.0 CGO_ENABLED=0 -buildmode=exe":  true,
		"GOOS=linux GOAMD64=v1 CGO_ENABLED=1 -buildmode=exe":    false,
		"GOOS=linux GOAMD64=v1 CGO_ENABLED=0 -buildmode=pie":    false,
		"GOOS=linux GOAMD64=v3 CGO_ENABLED=0 -buildmode=exe":    false,
		"GOOS=linux GO386=sse2 CGO_ENABLED=0 -buildmode=exe":    false,
		"GOOS=darwin GOARM64=v8.0 CGO_ENABLED=0 -buildmode=exe": false,
	} {
		var parsed []debug.BuildSetting
		for word := range strings.FieldsSeq(settings) {
			key, value, _ := strings.Cut(word, "=")
			parsed = append(parsed, debug.BuildSetting{Key: key, Value: value})
		}
		if got := isPortable(parsed); got != want {
			t.Errorf("%s: portable is %t", settings, got)
		}
	}
}

func TestASurveyNamesTheHelperOrWhyThereIsNone(t *testing.T) {
	for output, want := range map[string]destination{
		"Linux x86_64\x00gzip\x00/home/a b\x00": {arch: "amd64", folder: "/home/a b", hasGzip: true},
		"Linux aarch64\x00\x00/h\x00":           {arch: "arm64", folder: "/h"},
	} {
		if got, err := parseSurvey(output); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", output, got, err)
		}
	}
	for output, want := range map[string]string{
		"Linux ppc64le\x00gzip\x00/h\x00": "ppc64le",
		"Darwin arm64\x00gzip\x00/h\x00":  "Darwin",
		"Linux x86_64\x00gzip\x00\x00":    "noexec",
	} {
		_, err := parseSurvey(output)
		if !IsUnfit(err) || !strings.Contains(err.Error(), want) || !strings.Contains(hint.Of(err), "remote_dir") {
			t.Errorf("%q: got %v, with the hint %q", output, err, hint.Of(err))
		}
	}
}
