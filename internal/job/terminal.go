package job

import (
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// A Terminal is what a job, or a command within one, has in place of pipes.
type Terminal struct {
	Type string     `json:"type"` // TERM
	Size WindowSize `json:"size"`
	// IsShell says that the job is a person's shell, whose files follow that person's edits.
	IsShell bool `json:"is_shell,omitempty"`
	// Origin is the id of the client's folder in which those edits are made.
	Origin string `json:"origin,omitempty"`
}

// Env returns the variable that tells a program of its terminal. t may be nil.
func (t *Terminal) Env() []string {
	if t == nil {
		return nil
	}
	return []string{"TERM=" + t.Type}
}

// StopSignal returns what a container's shell is ended with, since an interactive one ignores SIGTERM; "" for any other job.
func (t *Terminal) StopSignal() string {
	if t == nil || !t.IsShell {
		return ""
	}
	return "SIGHUP"
}

// A WindowSize is that of a terminal, in characters.
type WindowSize struct {
	Columns uint16 `json:"columns"`
	Rows    uint16 `json:"rows"`
}

// shellStartup takes the place of ~/.bashrc, which may lead to another folder, another Python or a colleague's card.
// An interactive bash would ignore the SIGTERM of a stop.
var shellStartup = `fleet_folder=$PWD fleet_cards=$(declare -p ` + strings.Join(CardVariables, " ") + ` 2>/dev/null)
[ ! -r ~/.bashrc ] || . ~/.bashrc
eval "$fleet_cards"
[ -z "${FLEET_ENV-}" ] || PATH=$FLEET_ENV/bin:$PATH
cd "$fleet_folder"
unset fleet_folder fleet_cards
PS1="(fleet${FLEET_GPUS:+ GPU $FLEET_GPUS}) $PS1"
PROMPT_DIRTRIM=${PROMPT_DIRTRIM:-1}
trap 'exit 143' TERM
`

// InteractiveShell returns sh that becomes bash, or sh where there is none, with the variables that it has.
func InteractiveShell() string {
	const startBash = `exec bash --rcfile <(printf %s "$1") -i`
	return `command -v bash >/dev/null || exec sh -i; exec bash --norc -c ` + sh.Quote(startBash, "bash", shellStartup)
}

// ScriptShell is InteractiveShell for commands that come through a pipe.
const ScriptShell = `command -v bash >/dev/null || exec sh; exec bash --norc`
