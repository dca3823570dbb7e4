//go:build linux

package remote

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote/internal/transport"
	"github.com/fleet/fleet/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// shellWord is any bytes but NUL, with much of what means something to a shell.
var shellWord = rapid.Map(rapid.SliceOfN(rapid.OneOf(
	rapid.SampledFrom([]string{
		"'", `"`, `\`, "$", "`", "!", "!!", "\n", "\r", " ", "\t",
		"*", "~", "#", "{", "}", ";", "&", "%s", "-n", "$(echo x)", `'\''`,
	}),
	rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) }),
	rapid.StringMatching(`[^\x00]`),
), 0, 12), func(parts []string) string { return strings.Join(parts, "") })

// A shellHost is this machine, with other shells in the places of the login's and of /bin/sh.
type shellHost struct {
	transport.Transport
	login, binSh string
}

func (h shellHost) Start(ctx context.Context, line string, _ bool) (transport.Channel, error) {
	return h.Transport.Start(ctx, "exec "+sh.Quote(h.login, "-c", h.binSh+" -c '"+line+"'"), false)
}

func TestAnyWordsPassAnyShells(t *testing.T) {
	lab.Require(t) // for the shells that it installs
	shells := map[string]string{"dash": "bash --posix", "bash": "busybox sh", "zsh": "dash", "fish": "dash", "tcsh": "bash"}
	for login, binSh := range shells {
		t.Run(login, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(login); err != nil {
				t.Fatal(err)
			}
			conn := connectThrough(shellHost{transport.Local(), login, binSh})
			defer conn.Close()
			for seed := range 6 {
				words := rapid.SliceOfN(shellWord, 200, 200).Example(seed)
				// As a variable, as arguments, and quoted once more, as a script inside a script is.
				joined := strings.Join(words, "")
				out, err := conn.Run(t.Context(), Script{
					Vars: []Var{{Name: "value", Value: joined}, {Name: "inner", Value: `printf '%s\0' ` + sh.Quote(words...)}},
					Args: words,
					Text: `printf '%s\0' "$value" "$@"; eval "$inner"`,
				})
				got, want := strings.Split(string(out), "\x00"), slices.Concat([]string{joined}, words, words, []string{""})
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("seed %d: %v\ngot  %q\nwant %q", seed, err, got, want)
				}
			}
		})
	}
}
