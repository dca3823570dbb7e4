package job

import (
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// InShell returns the text that runs command as the process of s: after a task's setup and in the job's environment.
// A task's variables are set last, after modules have changed PATH.
func (s Spec) InShell(command string) string {
	setup := s.Environment.Script()
	exports := ""
	needsLogin := s.Environment != nil && s.Environment.Load != ""
	if task := s.ShellTask(); task != nil {
		setup = string(task.Setup) + setup
		exports = task.ExportText()
		needsLogin = needsLogin || task.LoginShell
	}
	// The user's variables, a module or an activation may lead to other cards.
	command = exports + "export " + sh.Quote(s.Assigned.Access.ProcessEnv()...) + "\n" + command
	if setup == "" && !needsLogin {
		return command
	}

	// A profile may change the folder.
	const remember = `FLEET_HERE=$PWD`
	text := setup + command
	if !needsLogin {
		return remember + "\n" + text
	}
	text = `unset fleet_text; cd "$FLEET_HERE" || exit` + "\n" + text
	// By a pipe, since an argument is open to other logins, and a variable holds only 128 KiB.
	const readAndRun = `IFS= read -r -d '' fleet_text <&19; exec 19<&-; eval "$fleet_text"`
	return strings.Join([]string{remember, "exec bash -l -c", sh.Quote(readAndRun), "19< <(printf %s " + sh.Quote(text) + ")"}, " ")
}
