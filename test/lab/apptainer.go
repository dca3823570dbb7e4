package lab

import (
	"fmt"
	"os"
	"path/filepath"
)

// ApptainerPath is the link by which a host has Apptainer. A test may move it.
const ApptainerPath = "/usr/local/bin/apptainer"

func apptainerProgram() string {
	return filepath.Join(filepath.Dir(toolsDir()), "apptainer", "bin", "apptainer")
}

func hasApptainer() bool {
	_, err := os.Stat(apptainerProgram())
	return err == nil
}

func (h *Host) installApptainer(files *tree) {
	files.remove("/usr/bin/apptainer", "/usr/bin/singularity") // the machine may have its own
	if h.spec.Apptainer {
		files.link(ApptainerPath, apptainerProgram())
		files.node("fuse", 10, 229) // with which it mounts an image
	}
}

// AllowOn lets Apptainer on those hosts speak plain HTTP to the registry.
func (r *Registry) AllowOn(t T, hosts ...*Host) {
	t.Helper()
	for _, h := range hosts {
		files := tree{root: h.root}
		settings := fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", r.Address)
		files.write("/etc/containers/registries.conf.d/"+filepath.Base(r.dir)+".conf", settings, 0o644, 0)
		must(t, files.err)
	}
}
