//go:build linux

package soak_test

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const (
	cardsPerHost        = 4
	witnessDir          = "/srv/witness" // where jobs leave evidence, on a disk that never fills
	witnessVolume       = witnessDir + ":" + witnessDir
	impostorsKey        = "/etc/ssh/impostor"
	colleaguesContainer = "carol_notebook"
)

//go:embed job.sh
var jobScript string

//go:embed furnish.sh
var furnishScript string

// A host is a lab host, with what the soak has put there.
type host struct {
	*lab.Host
	liveRestore bool // its containers outlive dockerd

	planted    []string       // files that exist for as long as the colleague's things do
	barred     map[int]string // cards that no job may get, and why
	giveBack   func()         // ends the last withhold
	containers map[string]container
	logsRead   map[string]int64

	lastHelperKill int // a step
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (h *host) node(index int) string { return fmt.Sprint("nvidia", h.Minor(index)) }

// furnish sets up the witness, and the colleague's processes, containers and files.
func (h *host) furnish(t *testing.T) {
	h.barred = map[int]string{}
	h.containers = map[string]container{}
	h.logsRead = map[string]int64{}
	h.giveBack = func() {}
	must(t, os.MkdirAll(h.Path(witnessDir), 0o755))
	must(t, os.WriteFile(h.Path(witnessDir+"/job.sh"), []byte(jobScript), 0o644))
	var cards []string
	for index := range cardsPerHost {
		cards = append(cards, h.node(index)+":"+h.UUID(index))
	}
	gpu := ""
	if h.liveRestore {
		gpu = h.UUID(0) // elsewhere a restart of dockerd would free it
		h.barred[0] = "a colleague's container"
	}
	h.planted = strings.Fields(h.Run(t, "root", fmt.Sprintf("witness=%s cards='%s' key=%s name=%s gpu=%s\n%s",
		witnessDir, strings.Join(cards, " "), impostorsKey, colleaguesContainer, gpu, furnishScript)))
	h.Run(t, "root", carolsProcess)
}

// carolsProcess is sh for root.
const carolsProcess = "setpriv --reuid carol --regid carol --clear-groups env CUDA_VISIBLE_DEVICES= " +
	"setsid --fork sh " + witnessDir + "/job.sh carol-process " + forever + " - - '' >/dev/null 2>&1"

// reboot also brings back what the colleague had running. Docker does so for her container.
func (h *host) reboot(t *testing.T) {
	h.giveBack()
	h.giveBack = func() {}
	h.Reboot(t)
	h.Run(t, "root", carolsProcess)
}

func lock(path string, how int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// claimed reads the live claims as docs/protocol.md says.
func (h *host) claimed() (text string) {
	claims, _ := filepath.Glob(h.Path("/var/tmp/fleet/claims/[^.]*"))
	for _, claim := range claims {
		if file, err := lock(claim, syscall.LOCK_SH|syscall.LOCK_NB); err == nil {
			_ = file.Close()
		} else {
			content, _ := os.ReadFile(claim)
			text += string(content)
		}
	}
	return text
}

// bar spoils those of the cards that no job has, and takes their witness locks, so that a job which gets one tells.
// It holds the launch lock meanwhile: a launch that has already looked is not to blame.
func (h *host) bar(t *testing.T, indexes []int, why string, spoil func() (undo func())) (release func()) {
	h.Run(t, "root", "umask 0 && mkdir -p /var/tmp/fleet/launch")
	var launches *os.File
	user.Eventually(t, "the launch lock of "+h.Name+" is free", func() bool {
		var err error
		launches, err = lock(h.Path("/var/tmp/fleet/launch"), syscall.LOCK_EX|syscall.LOCK_NB)
		return err == nil
	})
	defer launches.Close()
	claimed := h.claimed()
	held := map[int]*os.File{}
	for _, index := range indexes {
		if strings.Contains(claimed, h.UUID(index)) {
			continue
		}
		path := h.Path(witnessDir + "/cards/" + h.node(index))
		if file, err := lock(path, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			held[index] = file
			h.barred[index] = why
			must(t, os.WriteFile(path, []byte(why), 0))
		}
	}
	if len(held) == 0 {
		return func() {}
	}
	undo := spoil()
	return func() {
		for index, file := range held {
			delete(h.barred, index)
			must(t, file.Close())
		}
		undo()
	}
}

// withhold bars one card, in place of the one before.
func (h *host) withhold(t *testing.T, index int, why string, spoil func() (undo func())) {
	h.giveBack()
	h.giveBack = h.bar(t, []int{index}, why, spoil)
}

func (h *host) failDriver(t *testing.T) (mend func()) {
	return h.bar(t, []int{0, 1, 2, 3}, "nobody, and nvidia-smi fails", func() func() {
		h.SetFault(t, lab.DriverMismatch)
		return func() { h.SetFault(t, lab.NoFault) }
	})
}

// killHelpers kills one of the host's helpers, counted from the newest, or allHelpers.
func (h *host) killHelpers(t *testing.T, victim int) {
	pids := strings.Fields(h.Run(t, "root", "ps -o pid= --sort=-pid -C fleet-helper || :"))
	if len(pids) == 0 {
		return
	}
	if victim != allHelpers {
		pids = []string{pids[(victim-1)%len(pids)]}
	}
	h.Run(t, "root", "kill -KILL "+strings.Join(pids, " ")+" || :") // some have ended meanwhile
}

// processes lists what the logins still run on the host.
func (h *host) processes(t *testing.T) string {
	return h.Run(t, "root", "ps -o stat=,args= -U "+strings.Join(logins, ",")+" | grep -v -e '^Z' -e sshd || :")
}
