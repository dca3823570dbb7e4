//go:build linux

package environment

import "testing"

func TestAnEditablePackageIsTakenFromTheJobsCode(t *testing.T) {
	for text, want := range map[string]string{
		"/e/source/src":                  "import sys; sys.path.append(" + jobsCode + ` + "/src")` + "\n",
		"/other\n/e/source\n":            "/other\nimport sys; sys.path.append(" + jobsCode + ` + "")` + "\n",
		"MAPPING = {'m': '/e/source/m'}": "MAPPING = {'m': " + jobsCode + " + '/m'}",
	} {
		if got := redirect(text, "/e/source"); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
