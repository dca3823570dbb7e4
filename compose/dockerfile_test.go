package compose

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestWhichDockerfilesMayGetThePrivateKey(t *testing.T) {
	const (
		fetch = "FROM a AS fetch\nARG ssh_prv_key\nRUN clone\n"
		final = "FROM a\nCOPY --from=fetch /src /src\n"
	)
	for _, c := range []struct{ name, text, build, refusal string }{
		{name: "two stages", text: fetch + final},
		{name: "a syntax line alone", text: "# syntax=docker/dockerfile:1\n" + fetch + final},
		{name: "declared before the first stage too", text: "ARG ssh_prv_key\n" + fetch + final},
		{name: "only the public key at the end", text: fetch + final + "ARG ssh_pub_key\n"},
		{name: "a comment", text: fetch + final + "# ARG ssh_prv_key\n"},
		{name: "a shift in quotes", text: fetch + final + "RUN echo 'a <<b'\n"},
		{name: "a later stage that is not built", text: fetch + "FROM a AS app\nFROM fetch\n", build: "target: app"},
		{name: "one stage", text: "FROM a\nARG ssh_prv_key\n", refusal: "line 2"},
		{name: "lower case, continued", text: "from a\n\narg x=1 \\\n# why\n  ssh_prv_key=''\n", refusal: "line 3"},
		{name: "another escape", text: "# escape=`\nFROM a\nARG x `\n ssh_prv_key\n", refusal: "line 3"},
		{name: "built on the first stage", text: fetch + "FROM FETCH AS b\nFROM --platform=linux/amd64 b\n", refusal: "line 2"},
		{name: "the first stage as the target", text: fetch + final, build: "target: fetch", refusal: "line 2"},
		{name: "FROM in a here-document", text: fetch + "RUN python3 <<END\nfrom a import b\nEND\n", refusal: "line 2"},
		{name: "a cache mount", text: fetch + final + "RUN \\\n --mount=type=cache,target=/c x\n", refusal: "line 6 has RUN --mount"},
		{name: "a here-document", text: fetch + final + "RUN <<END\nx\nEND\n", refusal: "line 6 has a here-document"},
		{name: "a build secret", text: fetch + final, build: "secrets: [s]", refusal: "build.secrets"},
	} {
		build, err := parseYAML(c.build)
		if err != nil {
			t.Fatal(err)
		}
		err = checkKeyIsDropped("train", dockerfile(c.text), build)
		if c.refusal == "" && err != nil {
			t.Errorf("%s: refused: %v", c.name, err)
		}
		if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || !strings.Contains(hint.Of(err), "--build-ssh")) {
			t.Errorf("%s: got %v, want a refusal that says %q", c.name, err, c.refusal)
		}
	}
}
