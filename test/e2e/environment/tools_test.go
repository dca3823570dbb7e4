//go:build linux

package environment_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

const pyproject = `[project]
name = "model"
version = "1"
requires-python = ">=3.8"
dependencies = ["greeting"]

[build-system]
requires = ["uv_build>=0.12,<0.13"]
build-backend = "uv_build"

[tool.uv]
no-index = true
find-links = ["wheels"]
`

func TestRealTools(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 8})
	host, toolless := hosts[0], hosts[1]
	install(t, host, "uv")
	install(t, host, "micromamba")

	t.Run("uv.lock", func(t *testing.T) {
		p := newProject(t, "uv", "[environment]\nfrom = 'uv.lock'\n", host)
		p.buildPackage("wheel", "1.0")
		p.Write("pyproject.toml", pyproject)
		p.Write("src/model/__init__.py", "print('first code')\n")
		p.call(lab.Installer(t, "uv"), "lock", "--offline")
		p.OK("run", "--", "greet && python -c 'import model'").Says(host.Name+": install", "greeting 1.0\nfirst code\n")

		// The project's own package is each job's code, and no part of the environment.
		p.Write("src/model/__init__.py", "print('second code')\n")
		p.In("uv/src/model").OK("run", "--", "uv", "run", "python", "-c", "import model").Says("second code").Omits("install")
		equal(t, "environments", p.count("environments/*"), "1")

		p.buildPackage("wheel", "2.0")
		p.call(lab.Installer(t, "uv"), "lock", "--offline", "--upgrade")
		p.OK("run", "--", "greet").Says("greeting 2.0")
		equal(t, "environments", p.count("environments/*"), "2")

		p.Fleet("on", toolless.Name, "run", "--", "greet").Exits(125).Says("uv.lock needs uv", "~/.local/bin")
	})

	t.Run("requirements.txt", func(t *testing.T) {
		p := newProject(t, "pip", "[environment]\nfrom = 'requirements.txt'\n", host, toolless)
		p.buildPackage("wheel", "1.0")
		p.Write("requirements.txt", "\ufeff--no-index\r\n--find-links wheels\r\n-r more.txt\r\n")
		p.Write("more.txt", "greeting==1.0\n")
		p.OK("on", toolless.Name, "-v", "run", "--", "greet").Says("Successfully installed greeting-1.0", "greeting 1.0\n")

		toolless.Run(t, "root", "rm -rf /usr/lib/python3*/ensurepip")
		p.Write("more.txt", "greeting\n")
		// The host with the most cards is tried first, and gives way.
		p.OK("run", "--", "greet").Says("greeting 1.0", "needs uv, or a python3 with venv and pip")

		p.Write("more.txt", "greeting==7\n")
		p.Fleet("on", host.Name, "run", "--", "echo started").Exits(125).Says("was not made", "greeting==7").Omits("started\n")
		equal(t, "whole environments", p.count("environments/*/activate"), "1")
	})

	t.Run("environment.yml", func(t *testing.T) {
		p := newProject(t, "conda", "[environment]\nfrom = 'environment.yml'\n", host)
		p.buildPackage("conda", "1.0")
		p.Write("environment.yml", "name: model\nchannels: [./channel, nodefaults]\ndependencies: [greeting]\nvariables: {MODE: fast}\n")
		p.Write("b.toml", `command = 'echo $(greet) $ACTIVATED $MODE ${CONDA_PREFIX##*/} $CUDA_VISIBLE_DEVICES'`)
		p.OK("batch", "b.toml").Says(host.Name + ": install")
		equal(t, "log", p.Read("results/b/b/fleet.log"), "greeting 1.0 yes fast env 0\n")
		p.OK("run", "--", "greet").Says("greeting 1.0").Omits("install")

		p.Fleet("on", toolless.Name, "run", "--", "greet").Exits(125).Says("needs micromamba, mamba or conda", "~/.local/bin")
	})
}
