package hostconn

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/sh"
)

// A shell does not export UID and GID, and some logins lack USER.
const variablesScript = `printf 'USER=%s\0' "$(id -un 2>/dev/null)"
(cat=$(command -v cat) && use_login_environment && exec "$cat" /proc/self/environ) || exit
printf 'UID=%s\0GID=%s\0' "$(id -u)" "$(id -g)"`

// Variables returns the login's variables, with dir as PWD and the host as the user named it as HOSTNAME.
// The host is asked only if wanted names others.
func (h Host) Variables(ctx context.Context, wanted []string, dir string) (dotenv.Host, error) {
	variables := dotenv.Host{}
	if slices.ContainsFunc(wanted, func(name string) bool { return name != "PWD" && name != "HOSTNAME" }) {
		out, err := h.Run(ctx, sh.Script{Name: "reading the login's variables", Text: variablesScript})
		if err != nil {
			return nil, err
		}
		for entry := range strings.SplitSeq(string(out), "\x00") {
			if name, value, found := strings.Cut(entry, "="); found {
				variables[name] = value
			}
		}
	}
	variables["PWD"] = dir
	variables["HOSTNAME"] = h.Target().Host
	if h.Target().IsLocal() {
		variables["HOSTNAME"], _ = os.Hostname() // a machine with no name has none to give
	}
	return variables, nil
}

// Env returns the values of a .env, as NAME=VALUE, for a job on this host that has the project in dir.
func (h Host) Env(ctx context.Context, env dotenv.JobEnv, dir string) ([]string, error) {
	variables, err := h.Variables(ctx, env.HostNames, dir)
	if err != nil {
		return nil, err
	}
	return env.Entries(variables)
}
