package dotenv

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func FuzzEnvFile(f *testing.F) {
	f.Add("A=1\nexport B=\"pa$word\" # note\nC='${A}'\nD=${A:+${NONE:-x}}$$\nE=\"one\ntwo\"\nF\n")
	f.Fuzz(func(t *testing.T, text string) {
		values, err := valuesOf(text, testHost)
		if err != nil && (hint.Of(err) == "" || !strings.HasPrefix(err.Error(), ".env, line ") || strings.Contains(err.Error(), formMark)) {
			t.Fatalf("no line or no next step: %v", err)
		}
		for name, value := range values {
			if err == nil && strings.Contains(name+value, formMark) {
				t.Fatalf("%s is %q", name, value)
			}
		}
	})
}

func FuzzInterpolate(f *testing.F) {
	f.Add("${A:-${B+x}} $A $$ ${")
	f.Fuzz(func(t *testing.T, text string) {
		v := New(testHost).Over(map[string]string{"VALUE": text})
		if got, err := v.Interpolate(strings.ReplaceAll(text, "$", "$$")); err == nil && got != text || len(v.Caller) > 0 {
			t.Fatalf("with its dollars doubled it reads %q, and asks for %v", got, v.Caller)
		}
		if got, _ := v.Interpolate("${VALUE}"); got != text {
			t.Fatalf("as a value it reads %q", got)
		}
		if _, err := v.Interpolate(text); err != nil && hint.Of(err) == "" {
			t.Fatalf("no next step: %v", err)
		}
		for name := range v.Caller {
			if !strings.Contains(text, name) || !IsPortable(name) {
				t.Fatalf("%s would go to the hosts", name)
			}
		}
	})
}
