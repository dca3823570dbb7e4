package view

import (
	"cmp"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/registry"
	"github.com/fleet/fleet/internal/report"
)

// LoggedIn shows which hosts are logged in to a registry.
func (t *Terminal) LoggedIn(results []hosts.Result[registry.LoggedIn], options registry.LoginOptions) {
	t.report.DryRun = options.DryRun
	name := cmp.Or(options.Registry, "docker.io")
	record(t, results, func(registry.LoggedIn) report.LoggedIn { return report.LoggedIn{Registry: name} })
	var in, unencrypted, skipped []string
	for _, result := range results {
		switch result.Status {
		case hosts.OK:
			in = append(in, result.Host)
		case hosts.Skipped:
			skipped = append(skipped, result.Host)
		}
		if result.Value.Unencrypted {
			unencrypted = append(unencrypted, result.Host)
		}
	}
	if len(unencrypted) > 0 {
		t.Warn(FoldHosts(unencrypted) + ": Docker keeps the password unencrypted in ~/.docker/config.json, until 'docker logout'")
	}
	summary := "no host was logged in to " + name
	if len(in) > 0 {
		summary = tense(options.DryRun, "logged", "log") + " in to " + name + " on " + FoldHosts(in)
	}
	if len(skipped) > 0 {
		summary += "; " + Count(len(skipped), "host") + " not tried"
	}
	t.printSummary(summary)
}
