//go:build linux

package engines_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestDoctorNamesCardsAndEngines(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t,
		lab.HostSpec{GPUs: 2, Slices: map[int][]string{0: {"3g.40gb", "2g.20gb"}}, Docker: true, Podman: true},
		lab.HostSpec{AMD: 2, IntegratedGraphics: true, Apptainer: true})
	sliced, amd := hosts[0], hosts[1]
	carol := user.New(t, "carol") // who may not use Docker
	both := sliced.Name + "," + amd.Name
	found := carol.OK("on", both, "doctor").Says("Podman 4.", "Apptainer 1.", "2 x MIG slice", "2 x AMD", "so services, builds and rollouts cannot run")
	found.Omits("no GPU")

	sliced.Run(t, "root", "rm "+lab.CDIPath)
	amd.Run(t, "root", "chmod 600 "+amd.RenderNode(1))
	carol.Fleet("on", both, "doctor").Exits(1).Says("no CDI file names one", "GPU 1 is unusable: ")
}
