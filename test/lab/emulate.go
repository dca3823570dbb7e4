package lab

import (
	_ "embed"
	"fmt"
)

//go:embed emulate.sh
var emulateScript string

// EmulateARM64 makes the host call itself aarch64, and run such programs with qemu-user for whoever comes by SSH.
// Its other programs stay this machine's.
func (h *Host) EmulateARM64(t T) {
	t.Helper()
	must(t, needPrograms("qemu-aarch64-static"))
	h.Before(t, "uname", `/usr/bin/uname "$@" | sed s/x86_64/aarch64/; exit`)
	h.StopSSHD(t)
	h.Run(t, "root", fmt.Sprintf("log=%s\n%s", sshLogPath, emulateScript))
}
