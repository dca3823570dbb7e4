// Package web serves a live, read-only page of a lab, and its metrics. The page itself lies in page/.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/hint"
)

// DefaultAddress is where the page is served unless the user says otherwise.
const DefaultAddress = "127.0.0.1:7477"

// A slow or silent visitor cannot keep a connection for longer.
const (
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
)

// ParseAddress returns HOST:PORT. A bare port is one of loopback. The error is the next step.
func ParseAddress(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = "127.0.0.1:" + text
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("give a port, or HOST:PORT as in 0.0.0.0:7477 or [::1]:7477")
	}
	return text, nil
}

// A Server listens, and has yet to serve.
type Server struct {
	URL       string // of the page, with the token
	TokenFile string // "" on loopback, which needs no token

	listener net.Listener
	guard    guard
}

// Listen takes the address, which is HOST:PORT. Serve gives it up.
func Listen(ctx context.Context, address string) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed.Err
		}
		return nil, hint.Usage(fmt.Errorf("cannot listen on %s: %w", address, err),
			"give --listen a free port of this machine; '--listen 0' picks one")
	}
	bound := listener.Addr().(*net.TCPAddr)
	name, _, _ := net.SplitHostPort(address)
	s := &Server{listener: listener, guard: guard{names: []string{"localhost"}, cookie: fmt.Sprint("fleet-token-", bound.Port)}}
	if !bound.IP.IsLoopback() {
		s.guard.token, s.TokenFile, err = loadToken()
		if err != nil {
			_ = listener.Close()
			return nil, err
		}
		short, _, _ := strings.Cut(machineName(), ".")
		s.guard.names = append(s.guard.names, machineName(), short, short+".local")
	}
	if bound.IP.IsUnspecified() {
		name = machineName()
	}
	s.guard.names = append(s.guard.names, name)
	page := url.URL{Scheme: "http", Host: net.JoinHostPort(name, strconv.Itoa(bound.Port)), Path: "/"}
	if s.guard.token != "" {
		page.RawQuery = url.Values{"token": {s.guard.token}}.Encode()
	}
	s.URL = page.String()
	return s, nil
}

func machineName() string {
	name, _ := os.Hostname() // "" if it has none
	return cmp.Or(name, "localhost")
}

// Serve watches the board's hosts and answers requests, until ctx ends.
func (s *Server) Serve(ctx context.Context, board *Board) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { board.watch(ctx) })

	server := &http.Server{
		Handler: s.guard.around(routes(board)), DisableGeneralOptionsHandler: true,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return hint.With(fmt.Errorf("the page is no longer served: %w", err), "start 'fleet web' again")
	}
	return nil
}
