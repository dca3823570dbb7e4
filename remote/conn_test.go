package remote

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/sftp"

	"github.com/fleet/fleet/internal/listlimit"
	"github.com/fleet/fleet/remote/internal/transport"
)

func connectThrough(t transport.Transport) *Conn {
	return newConn(Target{Name: "mock"}, t, Options{Timeout: time.Minute, Logf: func(string, ...any) {}})
}

// A mockHost is reached through pipes, and allows one session at a time.
type mockHost struct {
	transport.Transport
	prints    string             // again and again, for any script
	serveSFTP func(far net.Conn) // nil for a sound server

	busy     atomic.Bool
	sessions atomic.Int32
}

func (h *mockHost) open(serve func(far net.Conn)) (transport.Channel, error) {
	if h.busy.Swap(true) {
		return nil, &transport.RefusedError{Reason: "no session is free"}
	}
	h.sessions.Add(1)
	near, far := net.Pipe()
	go func() {
		serve(far)
		h.busy.Store(false)
		_ = far.Close()
	}()
	return mockChannel{near}, nil
}

func (h *mockHost) Start(context.Context, string, bool) (transport.Channel, error) {
	return h.open(func(far net.Conn) {
		first, _ := bufio.NewReader(far).ReadString('\n')
		_, err := io.WriteString(far, regexp.MustCompile(`fleet-\w+`).FindString(first)+"\n")
		for err == nil && h.prints != "" {
			_, err = io.WriteString(far, h.prints)
		}
	})
}

func (h *mockHost) SFTP(context.Context) (io.ReadWriteCloser, error) {
	if h.serveSFTP != nil {
		return h.open(h.serveSFTP)
	}
	return h.open(func(far net.Conn) { _ = sftp.NewRequestServer(far, sftp.InMemHandler()).Serve() })
}

type mockChannel struct{ net.Conn }

func (mockChannel) CloseWrite() error  { return nil }
func (mockChannel) Stderr() io.Reader  { return strings.NewReader("") }
func (mockChannel) Wait() (int, error) { return 0, nil }

func listRoot(_ context.Context, client *sftp.Client) error {
	_, err := client.ReadDir("/")
	return err
}

func TestEndlessOutputIsCutOff(t *testing.T) {
	for _, text := range []string{"\n", "one long line "} {
		out, err := connectThrough(&mockHost{prints: strings.Repeat(text, 4096)}).Run(t.Context(), Script{})
		if err == nil || !strings.Contains(err.Error(), "printed more than") {
			t.Errorf("%q: got %d bytes and %v", text, len(out), err)
		}
	}
	dialogue, err := connectThrough(&mockHost{prints: strings.Repeat("x", 4096)}).Converse(t.Context(), Script{})
	if err != nil {
		t.Fatal(err)
	}
	defer dialogue.Close()
	if line, err := dialogue.ReadLine(t.Context()); err == nil {
		t.Errorf("got a line of %d bytes", len(line))
	}
}

func TestAHugeListingEndsTheSession(t *testing.T) {
	host := &mockHost{serveSFTP: func(far net.Conn) {
		_, _ = far.Read(make([]byte, 9))
		_, _ = far.Write([]byte{0, 0, 0, 5, 2, 0, 0, 0, 3}) // the greeting
		_, _ = far.Read(make([]byte, 1))
		_, _ = far.Write([]byte{0, 0, 0, 9, 104, 0, 0, 0, 1, 127, 0, 0, 0}) // two billion names
		_, _ = io.Copy(io.Discard, far)
	}}
	if err := connectThrough(host).SFTP(t.Context(), listRoot); !errors.Is(err, listlimit.ErrExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAnSFTPSessionIsKeptBrieflyAndGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := &mockHost{}
		conn := connectThrough(host)
		expect := func(what string, err error, sessions int32) {
			t.Helper()
			if err != nil || host.sessions.Load() != sessions {
				t.Errorf("%s: %v, and %d sessions in place of %d", what, err, host.sessions.Load(), sessions)
			}
		}
		conn.StartSFTP()
		expect("after StartSFTP", conn.SFTP(t.Context(), listRoot), 1)
		expect("again", conn.SFTP(t.Context(), listRoot), 1)

		began := time.Now()
		_, err := conn.Run(t.Context(), Script{})
		expect("a script", err, 2)
		if time.Since(began) >= spareLife {
			t.Error("the script waited for the unused session to expire")
		}

		expect("long work", conn.SFTP(t.Context(), func(ctx context.Context, client *sftp.Client) error {
			time.Sleep(3 * stallTimeout)
			return listRoot(ctx, client)
		}), 3)
		time.Sleep(2 * spareLife)
		if host.busy.Load() {
			t.Error("the session is still open")
		}
	})
}
