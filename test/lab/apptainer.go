package lab

import (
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
