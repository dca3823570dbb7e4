//go:build linux

package run_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

// installConda leaves what the installer and "conda init" do to a login with Debian's own start-up files.
const installConda = `cp /etc/skel/.bashrc /etc/skel/.profile . && mkdir -p miniconda3/etc/profile.d &&
echo 'conda() { export CONDA_DEFAULT_ENV=$2; }' >miniconda3/etc/profile.d/conda.sh &&
echo '. ~/miniconda3/etc/profile.d/conda.sh' >>.bashrc`

func TestTheAdviceForCondaWorksAsItIsPrinted(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	host.Run(t, "alice", installConda)
	alice := newProject(t, "alice", host)
	follow := func(verb, advice, command string) {
		t.Helper()
		failed := alice.Fleet(verb, "--", "conda activate vision && true")
		match := regexp.MustCompile(advice).FindStringSubmatch(failed.Stderr)
		if match == nil {
			t.Fatalf("no advice in %s", failed)
		}
		advised := strings.NewReplacer("ENV", "vision", "COMMAND", command).Replace(match[1])
		alice.OK(verb, "--", advised).Says("vision\n")
	}
	follow("run", `as in: '(.*?)'`, "printenv CONDA_DEFAULT_ENV")
	follow("exec", `try: (.*)`, "conda activate vision && printenv CONDA_DEFAULT_ENV")
	alice.Fleet("run", "--", "exit 127").Exits(127).Omits("conda")
}
