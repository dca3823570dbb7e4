package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hint"
)

// A master is a transport through an OpenSSH ControlMaster, used as ssh itself
// uses one: each stream is a pair of pipes that the master is handed.
//
// The other way, ssh.NewControlClientConn, is not safe. In that mode OpenSSH
// ends with all of the user's sessions when it is sent a global request, or when
// a client leaves after a channel was refused or while one is being opened.
type master struct {
	socket  string
	life    context.Context
	end     context.CancelFunc
	release func() error
}

// attachUsersMaster uses the user's ControlMaster, if one is alive.
func (d *Dialer) attachUsersMaster(ctx context.Context, r *route) (access, bool) {
	if r.controlPath == "" {
		return access{}, false
	}
	// Half the time-out is kept for a connection of fleet's own.
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout/2)
	defer cancel()
	m, err := attachMaster(ctx, r.controlPath, func() error { return nil })
	if err == nil {
		if err = m.ping(ctx); err != nil {
			m.end()
		}
	}
	if err != nil {
		d.logf(r, "no ControlMaster: %v", err)
		return access{}, false
	}
	d.logf(r, "using the ControlMaster at %s", r.controlPath)
	return d.accessThrough(m), true
}

func (d *Dialer) accessThrough(m *master) access {
	return access{&Conn{transport: m, logf: d.options.Logf}, m.life.Done()}
}

func attachMaster(ctx context.Context, socket string, release func() error) (*master, error) {
	// An idle client keeps ControlPersist from running out, and sees the master end.
	anchor, err := greetMaster(ctx, socket)
	if err != nil {
		return nil, err
	}
	m := &master{socket: socket, release: sync.OnceValue(release)}
	m.life, m.end = context.WithCancel(context.Background())
	context.AfterFunc(m.life, func() { _ = anchor.Close() })
	go func() {
		defer m.end()
		_, _ = io.Copy(io.Discard, anchor)
	}()
	return m, nil
}

// ping proves that the master still reaches the host, which after a laptop's
// sleep it often does not. A refusal is an answer too.
func (m *master) ping(ctx context.Context) error {
	stream, err := m.request(ctx, sessionRequest("true", false, false), true)
	if _, refused := errors.AsType[muxRefusal](err); refused {
		return nil
	} else if err != nil {
		return err
	}
	return stream.Close()
}

func (m *master) close() error {
	m.end()
	return m.release()
}

func (m *master) start(ctx context.Context, line string, forwardAgent bool) (channel, error) {
	stream, err := m.session(ctx, sessionRequest("/bin/sh -c '"+line+"'", false, forwardAgent))
	if err != nil {
		return nil, err
	}
	return stream, nil
}

func (m *master) sftp(ctx context.Context) (io.ReadWriteCloser, error) {
	stream, err := m.session(ctx, sessionRequest("sftp", true, false))
	if err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, stream.stderr()) }()
	return stream, nil
}

func (m *master) session(ctx context.Context, request []byte) (*muxStream, error) {
	giveUp := time.Now().Add(sessionPatience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		stream, err := m.request(ctx, request, true)
		refusal, refused := errors.AsType[muxRefusal](err)
		if !refused {
			return stream, err
		}
		if refusal.byUser || time.Now().After(giveUp) {
			return nil, hint.With(fmt.Errorf("the ControlMaster gets no session: %w", err),
				"fleet needs MaxSessions 2 or more; close shells that share the ControlMaster with it")
		}
		if err := awaitFreeSession(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func (m *master) dial(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	stream, err := m.request(ctx, forwardRequest(host, uint32(port)), false)
	if err != nil {
		return nil, err
	}
	return stream, nil
}
