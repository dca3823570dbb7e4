package lab

import "testing"

// ComposeProgram returns the path of the Compose, 2 or later, that hosts get.
func ComposeProgram(t testing.TB) string {
	t.Helper()
	Require(t)
	program := dockerPlugin("docker-compose")
	if program == "" {
		t.Fatal(notInstalledError("Compose 2 or later"))
	}
	return program
}
