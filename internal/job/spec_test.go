package job

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestASpecComesThroughJSONWithAnyBytes(t *testing.T) {
	spec := Spec{
		Version: SpecVersion, ID: "a1", Runtime: RuntimeProcess, Command: Words{"caf\xe9", "<é>\n"}, Env: Words{"A=\xff"}, Dir: "/d\xfe",
		Needs: Needs{GPUs: 1, Indexes: []int{}},
	}
	data, err := json.Marshal(spec)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := ParseSpec(data); err != nil || !reflect.DeepEqual(got, spec) {
		t.Errorf("%s gave %+v, %v", data, got, err)
	}
}

func TestSpecsThatAHostRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":2,"id":"a"}`:                    "version 2",
		`{"version":1,"id":"../a"}`:                 "id",
		`{"version":1,"id":"a","runtime":"docker"}`: "container",
	} {
		if _, err := ParseSpec([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestARecordHoldsNoVariable(t *testing.T) {
	data, err := json.Marshal(RecordOf(Spec{Env: Words{"TOKEN=secret"}, Compose: &Compose{Document: "secret"}, Command: Words{"train"}}))
	if err != nil || strings.Contains(string(data), "secret") || !strings.Contains(string(data), "train") {
		t.Errorf("got %s, %v", data, err)
	}
}

func TestComposeFillsInOnlyPlaceholders(t *testing.T) {
	if got := ComposeText("$A ${B} $" + Placeholder("C") + "}"); got != "$$A $${B} $$${C}}" {
		t.Errorf("got %s", got)
	}
}
