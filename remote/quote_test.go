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
	"github.com/fleet/fleet/test/lab"
)

// shellWord is any bytes but NUL, with much of what means something to a shell.
var shellWord = rapid.Map(rapid.SliceOfN(rapid.OneOf(
	rapid.SampledFrom([]string{"'", `"`, `\`, "$", "`", "!", "!!", "\n", "\r", " ", "\t", "*", "~", "#", "{", "}", ";", "&", "%s", "-n", "$(echo x)", `'\''`}),
	rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) }),
	rapid.StringMatching(`[^\x00]`),
), 0, 12), func(parts []string) string { return strings.Join(parts, "") })

// A shellHost is this machine, with other shells in the places of the login's and of /bin/sh.
type shellHost struct {
	transport
	login, binSh string
}

func (h shellHost) start(ctx context.Context, line string, _ bool) (channel, error) {
	return h.transport.start(ctx, "exec "+sh.Quote(h.login, "-c", h.binSh+" -c '"+line+"'"), false)
}

func TestAnyWordsPassAnyShells(t *testing.T) {
	lab.Require(t) // for the shells that it installs
	for login, binSh := range map[string]string{"dash": "bash --posix", "bash": "busybox sh", "zsh": "dash", "fish": "dash", "tcsh": "bash"} {
		t.Run(login, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(login); err != nil {
				t.Fatal(err)
			}
			conn := newLocalConn(Target{}, func(string, ...any) {})
			defer conn.Close()
			conn.transport = shellHost{conn.transport, login, binSh}
			for seed := range 6 {
				words := rapid.SliceOfN(shellWord, 200, 200).Example(seed)
				// As a variable, as arguments, and quoted once more, as a keeper's script is.
				out, err := conn.Run(t.Context(), Script{
					Vars: []Var{{Name: "value", Value: strings.Join(words, "")}, {Name: "inner", Value: `printf '%s\0' ` + sh.Quote(words...)}}, Args: words,
					Text: `printf '%s\0' "$value" "$@"; eval "$inner"`,
				})
				got, want := strings.Split(string(out), "\x00"), slices.Concat([]string{strings.Join(words, "")}, words, words, []string{""})
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("seed %d: %v\ngot  %q\nwant %q", seed, err, got, want)
				}
			}
		})
	}
}
