//go:build linux

package environment

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// installersFolders returns where installers put their programs. They add these to PATH only for a terminal.
func installersFolders() (folders []string) {
	home := os.Getenv("HOME")
	for _, below := range []string{".local/bin", ".cargo/bin", "bin", ".pixi/bin", "micromamba/bin"} {
		folders = append(folders, path.Join(home, below))
	}
	for _, parent := range []string{home, "/opt"} {
		for _, conda := range []string{"miniforge3", "mambaforge", "miniconda3", "miniconda", "anaconda3", "conda"} {
			folders = append(folders, path.Join(parent, conda, "condabin"))
		}
	}
	// conda lists its environments here, and its own folder is one of them.
	known, _ := os.ReadFile(path.Join(home, ".conda/environments.txt")) // there may be none
	for folder := range strings.Lines(string(known)) {
		folders = append(folders, path.Join(strings.TrimSpace(folder), "condabin"))
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !exists(folder) })
}

// An installer runs the tools that fill an environment.
type installer struct {
	*maker
	variables variables
	workDir   string
}

// find returns the path of the first of these programs that the host has, or "".
func (in *installer) find(programs ...string) string {
	folders := append(strings.Split(in.variables.get("PATH"), ":"), installersFolders()...)
	for _, variable := range []string{"MAMBA_EXE", "CONDA_EXE"} {
		folders = append(folders, path.Dir(in.variables.get(variable)))
	}
	for _, program := range programs {
		for _, folder := range folders {
			if found, err := exec.LookPath(path.Join(folder, program)); err == nil && path.IsAbs(folder) {
				return found
			}
		}
	}
	return ""
}

func (in *installer) call(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = in.workDir
	cmd.Env = append(slices.Clip(in.variables), "PWD="+in.workDir)
	if err := in.run(cmd); err != nil {
		return fmt.Errorf("%s has failed (%w)", path.Base(program), err)
	}
	return nil
}

// lacks returns the error of a host without the tool. Another host may have it.
func (m *maker) lacks(tool, cure string) error {
	err := fmt.Errorf("%s needs %s, which is not installed here", m.From, tool)
	return protocol.Fail(protocol.HostFault, hint.With(err, "%s; if a module brings it, list that under modules in [environment]", cure))
}

func (m *maker) install(ctx context.Context) error {
	if m.Method == job.BySetup {
		return m.runSetup(ctx)
	}
	fmt.Fprintln(m.log, "making the environment from", m.From)
	loaded, err := m.loadedVariables(ctx)
	if err != nil {
		return err
	}
	// pip would put an editable package from git among the copied files.
	loaded = append(loaded, "PIP_SRC="+path.Join(m.prefix(), "src"), "PIP_NO_INPUT=1")
	in := &installer{maker: m, variables: loaded, workDir: path.Join(m.sourceDir(), path.Dir(m.From))}
	switch m.Method {
	case job.ByUVLock:
		return in.fromUVLock(ctx)
	case job.ByRequirements:
		in.workDir = m.sourceDir()
		return in.fromRequirements(ctx)
	case job.ByConda:
		return in.fromCondaFile(ctx)
	}
	return errors.New("the order names no method")
}

func (m *maker) runSetup(ctx context.Context) error {
	fmt.Fprintln(m.log, "making the environment with its setup")
	if err := os.Mkdir(m.prefix(), 0o777); err != nil {
		return err
	}
	searched := `export PATH="$FLEET_ENV/bin:$PATH"`
	for _, folder := range installersFolders() {
		searched += ":" + sh.Quote(folder)
	}
	cmd, err := m.shell(ctx, searched+"\nset -e\n"+string(m.Setup))
	if err != nil {
		return err
	}
	if err := m.run(cmd); err != nil {
		return fmt.Errorf("setup has failed (%w)", err)
	}
	return nil
}

const installUV = "install uv there, which needs no root: run 'pipx install uv', or 'fleet put' its program into ~/.local/bin"

func (in *installer) fromUVLock(ctx context.Context) error {
	uv := in.find("uv")
	if uv == "" {
		return in.lacks("uv", installUV)
	}
	in.variables = append(in.variables, "UV_PROJECT_ENVIRONMENT="+in.prefix())
	return in.call(ctx, uv, "sync", "--frozen")
}

func (in *installer) fromRequirements(ctx context.Context) error {
	ownPython := path.Join(in.prefix(), "bin", "python")
	requirements := "./" + in.From
	if uv := in.find("uv"); uv != "" {
		if err := in.call(ctx, uv, "venv", in.prefix()); err != nil {
			return err
		}
		return in.call(ctx, uv, "pip", "install", "--python", ownPython, "-r", requirements)
	}
	// Debian's Python comes without ensurepip.
	python := in.find("python3")
	if python == "" || in.call(ctx, python, "-c", "import ensurepip, venv") != nil {
		return in.lacks("uv, or a python3 with venv and pip", installUV)
	}
	if err := in.call(ctx, python, "-m", "venv", in.prefix()); err != nil {
		return err
	}
	return in.call(ctx, ownPython, "-m", "pip", "install", "-r", requirements)
}

func (in *installer) fromCondaFile(ctx context.Context) error {
	conda := in.find("micromamba", "mamba", "conda")
	if conda == "" {
		return in.lacks("micromamba, mamba or conda",
			"install micromamba there, which needs no root: 'fleet put' its one program file into ~/.local/bin")
	}
	// Older versions have no flag for this.
	in.variables = append(in.variables, "CONDA_ALWAYS_YES=true", "MAMBA_ALWAYS_YES=true")
	return in.call(ctx, conda, "env", "create", "--prefix", in.prefix(), "--file", path.Join(in.sourceDir(), in.From))
}
