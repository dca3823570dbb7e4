package protocol

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func frame(message string) string {
	return fmt.Sprintf("%d\n%s%s", len(message+messageEnd), message, messageEnd)
}

func TestMessagesComeBetweenHeartbeats(t *testing.T) {
	var out strings.Builder
	client := Greet(strings.NewReader("\n\n"+frame(`{"id":"a\n"}`)+"\n"+frame(`{"id":"cut"}`)[:9]), &out)
	if report, err := Receive[Report](client); err != nil || report.ID != "a\n" {
		t.Errorf("got %+v, %v", report, err)
	}
	if _, err := Receive[Report](client); !errors.Is(err, ErrClientGone) {
		t.Errorf("a message that was cut short gave %v", err)
	}
	Send(client, Go{})
	if out.String() != Hello+"\n{}\n" {
		t.Errorf("it printed %q", out.String())
	}
}

func TestAClientThatIsSilentOrTalksNonsenseHasGone(t *testing.T) {
	silent, _ := io.Pipe()
	defer silent.Close()
	for _, in := range []io.Reader{silent, strings.NewReader("99999999999\n"), strings.NewReader("-1\n"), strings.NewReader("what\n")} {
		if _, err := Receive[Go](greet(in, io.Discard, time.Millisecond)); !errors.Is(err, ErrClientGone) {
			t.Errorf("got %v", err)
		}
	}
}
