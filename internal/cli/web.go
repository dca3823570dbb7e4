package cli

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/web"
)

func (a *app) webCommand() command {
	var (
		address  = web.DefaultAddress
		interval = 2 * time.Second
		probe    = hosts.ProbeOptions{NoLinks: true}
	)
	return command{
		name: "web", summary: "serve a live page of cards, queue, jobs and usage",
		description: `Serves a read-only page of the whole lab, and Prometheus metrics at /metrics,
until Ctrl-C. It prints the page's URL. If it listens on another address than
loopback, the page and the metrics need a token, which is in that URL.

Examples:
  fleet on machines web
  fleet on machines web --listen 0.0.0.0:7477`,
		flags: []cli.Flag{
			parsedFlag("listen", "", "listen on `ADDRESS`, which is HOST:PORT or a port of loopback (default "+web.DefaultAddress+")",
				func(value string) (err error) {
					address, err = web.ParseAddress(value)
					return err
				}),
			intervalFlag(&interval),
			probeFlag(&probe),
		},
		run: func(ctx context.Context, _ []string) error {
			a.noProgress = true
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				server, err := web.Listen(ctx, address)
				if err != nil {
					return err
				}
				// The first probe may ask questions, so it comes before the URL.
				board := web.NewBoard(pool, pool.FirstLook(ctx, probe), interval, probe)
				a.term.Serving(server.URL, server.TokenFile, len(pool.Hosts))
				return server.Serve(ctx, board)
			})
		},
	}
}
