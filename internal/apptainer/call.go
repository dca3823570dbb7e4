// Package apptainer says how Apptainer is called to run a job as Docker would. The helper's runtime and Slurm's script both go by it.
package apptainer

import (
	"cmp"
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// Library has functions of sh that find the program, and make and remove a job's scratch folder.
//
//go:embed apptainer.sh
var Library string

// ScratchVariable is set by the Library. A Call has it as a job.Placeholder, as it has HOME.
const ScratchVariable = "scratch_dir"

// The flags that bring in a vendor's driver libraries.
const (
	NvidiaFlag = "--nv"
	AMDFlag    = "--rocm"
)

// A Call is the command line of Apptainer, less the program and the flag for the cards, which go before and after Verb.
type Call struct {
	Verb string
	Args []string
}

// Run returns the call that runs a job in the image file.
func Run(spec job.Spec, file string) Call {
	entrypoint := spec.Container.Defaults.Entrypoint
	command := spec.Command
	isOnlyFlags := len(command) > 0 && strings.HasPrefix(command[0], "-")
	if len(command) == 0 || isOnlyFlags && len(entrypoint) == 0 { // the image's runscript knows the program
		return newCall("run", spec, file, command)
	}
	return newCall("exec", spec, file, slices.Concat(entrypoint, command))
}

// Exec returns the call that runs another command with the job's files, folder and variables.
func Exec(spec job.Spec, file string, command ...string) Call {
	return newCall("exec", spec, file, command)
}

func newCall(verb string, spec job.Spec, file string, command []string) Call {
	args := []string{
		"--cleanenv", "--no-eval", "--no-mount", "tmp,cwd,hostfs",
		"--home", job.Placeholder(ScratchVariable) + "/home:" + job.Placeholder("HOME"),
		"--pwd", cmp.Or(string(spec.Dir), spec.Container.Defaults.WorkingDir, "/"),
	}
	for _, m := range mountsOf(spec) {
		args = append(args, "--mount", m.String())
	}
	return Call{Verb: verb, Args: slices.Concat(args, []string{file}, command)}
}

type mount struct {
	source, target string
	isReadOnly     bool
}

// parseMount reads SOURCE:TARGET[:OPTIONS].
func parseMount(volume string) mount {
	source, rest, _ := strings.Cut(volume, ":")
	target, options, _ := strings.Cut(rest, ":")
	if inHome, found := strings.CutPrefix(source, "~"); found {
		source = job.Placeholder("HOME") + inHome
	}
	return mount{source: source, target: path.Clean(target), isReadOnly: slices.Contains(strings.Split(options, ","), "ro")}
}

// String returns the value of --mount, which is a line of CSV.
func (m mount) String() string {
	quote := func(field string) string { return `"` + strings.ReplaceAll(field, `"`, `""`) + `"` }
	text := "type=bind," + quote("source="+m.source) + "," + quote("destination="+m.target)
	if m.isReadOnly {
		text += ",ro"
	}
	return text
}

// mountsOf returns a job's mounts, each after those that it lies in.
func mountsOf(spec job.Spec) []mount {
	var mounts []mount
	for _, volume := range spec.Container.Volumes {
		mounts = append(mounts, parseMount(volume))
	}
	scratch := job.Placeholder(ScratchVariable)
	mounts = append(mounts, mount{source: scratch + "/tmp", target: "/tmp"}, mount{source: scratch + "/var_tmp", target: "/var/tmp"})
	if slices.Contains(job.VariableNames(spec.Env), "HOME") {
		mounts = append(mounts, mount{source: scratch + "/home.sh", target: "/.singularity.d/env/99-zz-fleet.sh"})
	}
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Compare(a.target, b.target) })
	return slices.CompactFunc(mounts, func(a, b mount) bool { return a.target == b.target })
}

// Results returns the folder of the host that a job has as its $FLEET_OUT, or "".
func Results(spec job.Spec) string {
	for _, m := range mountsOf(spec) {
		if m.target == job.OutInside {
			return m.source
		}
	}
	return ""
}

// Env returns the variables by which Apptainer, under either name, gives the container of an image these NAME=VALUE entries.
// Those of the image come first.
func Env(defaults job.ImageDefaults, entries ...string) (env []string) {
	for _, entry := range slices.Concat(defaults.Env, entries) {
		if value, isHome := strings.CutPrefix(entry, "HOME="); isHome {
			entry = "FLEET_HOME=" + value
		}
		env = append(env, hostNames(entry)...)
	}
	return env
}

// hostNames returns what a variable of the container is called on the host.
func hostNames(name string) []string {
	return []string{"APPTAINERENV_" + name, "SINGULARITYENV_" + name}
}
