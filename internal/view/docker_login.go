package view

import (
	"cmp"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/report"
)

// LoggedIn shows which hosts are logged in to a registry.
func (t *Terminal) LoggedIn(results []fleet.Result[fleet.LoggedIn], options fleet.DockerLoginOptions) {
	t.report.DryRun = options.DryRun
	registry := cmp.Or(options.Registry, "docker.io")
	record(t, results, func(fleet.LoggedIn) report.LoggedIn { return report.LoggedIn{Registry: registry} })
	var in, unencrypted, skipped []string
	for _, result := range results {
		switch result.Status {
		case fleet.OK:
			in = append(in, result.Host)
		case fleet.Skipped:
			skipped = append(skipped, result.Host)
		}
		if result.Value.Unencrypted {
			unencrypted = append(unencrypted, result.Host)
		}
	}
	if len(unencrypted) > 0 {
		t.Warn(FoldHosts(unencrypted) + ": Docker keeps the password unencrypted in ~/.docker/config.json, until 'docker logout'")
	}
	summary := "no host was logged in to " + registry
	if len(in) > 0 {
		summary = tense(options.DryRun, "logged", "log") + " in to " + registry + " on " + FoldHosts(in)
	}
	if len(skipped) > 0 {
		summary += "; " + Count(len(skipped), "host") + " not tried"
	}
	t.printSummary(summary)
}
