package lab

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// EndpointSecret is the part of an Endpoint's URL that nothing may show.
const EndpointSecret = "hook-s3cr3t"

// An Endpoint is a server on the client that takes the news which hosts send.
type Endpoint struct {
	URL string // for --notify

	mutex    sync.Mutex
	messages []Message
	requests int
	statuses []int
	wake     chan struct{} // nil unless it hangs
}

// A Message is the news of one job or batch.
type Message struct {
	Text, Name, Host, State, Project, ID, Note string

	ExitCode *int `json:"exit_code"`
	Attempt  int
	Tasks    struct{ Done, Failed, Stopped, Unknown int }
}

// StartEndpoint starts one on the lab's network, until the test ends.
func StartEndpoint(t testing.TB) *Endpoint {
	t.Helper()
	Require(t)
	listener, err := net.Listen("tcp4", clientAddr+":0")
	must(t, err)
	e := new(Endpoint)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /"+EndpointSecret, e.serve)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	server.Start()
	t.Cleanup(func() {
		e.Wake()
		server.Close()
	})
	e.URL = server.URL + "/" + EndpointSecret
	return e
}

func (e *Endpoint) serve(w http.ResponseWriter, r *http.Request) {
	var message Message
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&message) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	e.mutex.Lock()
	e.requests++
	wake := e.wake
	e.mutex.Unlock()
	if wake != nil {
		<-wake
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.statuses) > 0 {
		w.WriteHeader(e.statuses[0])
		e.statuses = e.statuses[1:]
		return
	}
	e.messages = append(e.messages, message)
}

// Messages returns those that it has taken so far.
func (e *Endpoint) Messages() []Message {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.messages)
}

// Requests returns how many have come, also those that it has refused or not yet answered.
func (e *Endpoint) Requests() int {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.requests
}

// Refuse answers the next requests with these statuses.
func (e *Endpoint) Refuse(statuses ...int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.statuses = statuses
}

// Hang answers no request until Wake.
func (e *Endpoint) Hang() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.wake = make(chan struct{})
}

// Wake undoes Hang.
func (e *Endpoint) Wake() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.wake != nil {
		close(e.wake)
		e.wake = nil
	}
}
