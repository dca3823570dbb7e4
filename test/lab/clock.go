package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Linux has one wall clock for all namespaces, so a wrong one is built into a client, by a change to Go's package time.
const (
	clockVariable = "LAB_CLOCK_SHIFT"
	readsClock    = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	shiftsClock   = readsClock + "\tsec += labShift\n"
	readsShift    = `
var labShift = func() int64 {
	text, _ := syscall.Getenv("` + clockVariable + `")
	shift, _ := ParseDuration(text)
	return int64(shift / Second)
}()
`
)

var buildWithWrongClock = sync.OnceValues(func() (string, error) {
	goRoot, err := output(exec.Command(goBinary, "env", "GOROOT"))
	if err != nil {
		return "", err
	}
	original, changed := filepath.Join(goRoot, "src/time/time.go"), filepath.Join(binDir, "time.go")
	source, err := os.ReadFile(original)
	if err != nil || !strings.Contains(string(source), readsClock) {
		return "", errors.Join(err, fmt.Errorf("%s does not read the clock where it used to", original))
	}
	shifted := strings.Replace(string(source), readsClock, shiftsClock, 1) + readsShift
	shifted = strings.Replace(shifted, "import (", "import (\n\t\"syscall\"", 1)
	if err := os.WriteFile(changed, []byte(shifted), 0o644); err != nil {
		return "", err
	}
	overlay, err := addToOverlay(original, changed)
	if err != nil {
		return "", err
	}
	return build("fleet-wrong-clock", module, false, "-overlay", overlay)
})

// addToOverlay returns the path of an overlay that embeds the helper, and also replaces one file.
func addToOverlay(original, changed string) (string, error) {
	withHelper, err := buildHelper()
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(withHelper)
	if err != nil {
		return "", err
	}
	var overlay struct{ Replace map[string]string }
	if err := json.Unmarshal(text, &overlay); err != nil {
		return "", err
	}
	overlay.Replace[original] = changed
	text, _ = json.Marshal(overlay)
	path := filepath.Join(binDir, "wrong-clock.json")
	return path, os.WriteFile(path, text, 0o644)
}

// FleetWithWrongClock returns a fleet, and the variable with which its clock is so far ahead. Its helper has the right time.
// The first call compiles all of fleet anew.
func FleetWithWrongClock(t T, ahead time.Duration) (program, variable string) {
	t.Helper()
	need(t)
	program, err := buildWithWrongClock()
	must(t, err)
	return program, clockVariable + "=" + ahead.String()
}
