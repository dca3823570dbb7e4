package docker

import "testing"

func TestNoPartOfASecretIsShown(t *testing.T) {
	env := []string{"DB_USER=postgres", "DB_URL=postgres://app:hunter2@db", "KEY=first-line\nsecond-line", "DEBUG=true", "PIN=483920"}
	for text, want := range map[string]string{
		"cannot reach postgres://app:hunter2@db": "cannot reach ***",
		"no role postgres":                       "no role ***",
		"+ echo second-line":                     "+ echo ***",
		"wrong pin 483920":                       "wrong pin ***",
		"debug is true":                          "debug is true",
	} {
		if got := RedactEnv(text, env); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
