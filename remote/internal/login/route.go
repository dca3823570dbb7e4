package login

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/keys"
	"github.com/fleet/fleet/remote/internal/sshconfig"
)

// A Hop is a host or a jump host, with what the ssh config says of it.
type Hop struct {
	Request  sshconfig.Request
	Settings *sshconfig.Settings
}

// Hops returns the host, and then each jump host back to the first.
func (d *Dialer) Hops(ctx context.Context, wanted sshconfig.Request) (hops []Hop, err error) {
	ctx, stop := d.withTimeout(ctx)
	defer stop()
	r, err := d.routeTo(ctx, wanted, func() {})
	for ; r != nil; r = r.via {
		hops = append(hops, Hop{r.request, r.Settings})
	}
	return hops, err
}

// Describe returns all on this machine that a login by these hops depends on: their settings, their known host keys and the user's keys.
func (d *Dialer) Describe(hops []Hop) string {
	var text strings.Builder
	for _, hop := range hops {
		s := hop.Settings
		fmt.Fprintf(&text, "%#v\n%q\n", *s, d.known.Entries(s.KnownHost()))
		for _, name := range slices.Concat(s.IdentityFiles, s.CertificateFiles) {
			name, _ = filepath.Abs(s.ExpandPath(name))
			if file, err := os.Stat(name); err == nil {
				fmt.Fprintln(&text, name, file.Size(), file.ModTime().UnixNano())
			}
		}
	}
	for _, pair := range d.ownKeys().Pairs() {
		fmt.Fprintln(&text, keys.Text(pair.Public))
	}
	return text.String()
}
