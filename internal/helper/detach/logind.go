//go:build linux

package detach

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
)

// CheckSurvival returns an error if a process that Start starts would be killed when the login's session ends.
func CheckSurvival(login string) error {
	if !endsAtLogout(login) {
		return nil
	}
	err := errors.New("systemd ends a login's processes here when it logs out, so the job would not outlive this command")
	if !Lingers(login) {
		return hint.With(err, "run 'loginctl enable-linger' on the host, once")
	}
	if _, missing := exec.LookPath("systemd-run"); missing != nil {
		return hint.With(err, "install systemd-run on the host, or have its admin add %s to KillExcludeUsers in logind.conf", login)
	}
	return nil
}

// Lingers reports whether systemd keeps the login's own manager running while it has no session.
func Lingers(login string) bool {
	_, err := os.Stat(path.Join("/var/lib/systemd/linger", login))
	return err == nil
}

func endsAtLogout(login string) bool {
	return os.Getenv(scopeVariable) == "" && killsProcessesOf(login, readLogindSettings(os.DirFS("/")))
}

// readLogindSettings returns logind's main file and then its drop-ins, which count in the order of their names.
func readLogindSettings(root fs.FS) string {
	var main []byte
	dropIns := map[string][]byte{}
	for _, dir := range []string{"usr/lib", "usr/local/lib", "run", "etc"} { // a later one's file hides an earlier one's
		if text, err := fs.ReadFile(root, dir+"/systemd/logind.conf"); err == nil {
			main = text
		}
		files, _ := fs.Glob(root, dir+"/systemd/logind.conf.d/*.conf")
		for _, file := range files {
			dropIns[path.Base(file)], _ = fs.ReadFile(root, file)
		}
	}
	settings := string(main)
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		settings += "\n" + string(dropIns[name])
	}
	return settings
}

// killsProcessesOf follows logind.conf(5): the two lists go before KillUserProcesses, and root is excluded unless a list is given.
func killsProcessesOf(login, settings string) bool {
	var only, excluded []string
	killsAll, sparesRoot := false, true
	for line := range strings.Lines(settings) {
		key, value, _ := strings.Cut(line, "=")
		switch strings.TrimSpace(key) {
		case "KillUserProcesses":
			killsAll = slices.Contains([]string{"yes", "y", "true", "t", "on", "1"}, strings.ToLower(strings.TrimSpace(value)))
		case "KillOnlyUsers":
			only = extendList(only, value)
		case "KillExcludeUsers":
			excluded = extendList(excluded, value)
			sparesRoot = false
		}
	}
	switch {
	case sparesRoot && login == "root", slices.Contains(excluded, login):
		return false
	case len(only) > 0:
		return slices.Contains(only, login)
	}
	return killsAll
}

// extendList adds a setting's words to a list. An empty setting clears it.
func extendList(list []string, value string) []string {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	return append(list, strings.Fields(value)...)
}
