//go:build linux

package prepare

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"testing"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hostdir"
)

// A client is the other end of a Serve. Its pipes hold nothing, so a reply that it does not read is never sent.
type client struct {
	t       *testing.T
	orders  io.WriteCloser
	pipe    io.Reader
	replies *bufio.Reader
	served  chan error
}

func connect(t *testing.T, dirs hostdir.Dirs) *client {
	t.Helper()
	stdin, orders := io.Pipe()
	replies, stdout := io.Pipe()
	t.Cleanup(func() { _ = replies.Close() })
	c := &client{t: t, orders: orders, pipe: replies, replies: bufio.NewReader(replies), served: make(chan error, 1)}
	go func() { c.served <- Serve(t.Context(), dirs, protocol.Greet(stdin, stdout)) }()
	_, err := c.replies.ReadString('\n')
	c.must(err)
	return c
}

func (c *client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) send(message any) {
	c.t.Helper()
	text, err := json.Marshal(message)
	c.must(err)
	_, err = fmt.Fprintf(c.orders, "%d\n%s.end", len(text)+len(".end"), text)
	c.must(err)
}

func (c *client) open(origin protocol.Origin) (staged protocol.Staged) {
	c.t.Helper()
	c.send(protocol.StageRequest{Project: "alice/project", ID: "id", Origin: &origin})
	line, err := c.replies.ReadBytes('\n')
	c.must(err)
	c.must(json.Unmarshal(line, &staged))
	c.must(staged.Failure.Err())
	return staged
}

func (c *client) leave() {
	c.t.Helper()
	c.must(c.orders.Close())
	c.must(<-c.served)
}

func newHost(t *testing.T) hostdir.Dirs {
	t.Helper()
	remote := t.TempDir()
	return hostdir.Dirs{Remote: remote, Host: path.Join(remote, "v1")}
}

func TestTheStageGoesThoughItsClientReadsNothing(t *testing.T) {
	c := connect(t, newHost(t))
	stage := c.open(protocol.Origin{ID: "laptop"}).Stage
	c.must(os.WriteFile(path.Join(stage.Dir, "src/.env"), []byte("secret"), 0o600))
	c.send(protocol.Order{Freeze: &protocol.Freeze{Code: "v1"}})
	_, err := c.pipe.Read(make([]byte, 1)) // the reply has begun, and is stuck
	c.must(err)
	c.leave()
	for _, dir := range []string{stage.Dir, stage.DeployDir} {
		if _, err := os.Stat(dir); !os.IsNotExist(err) {
			t.Errorf("%s has stayed: %v", dir, err)
		}
	}
}

func TestAnotherFolderGetsAStageOnlyOnceItIsChecked(t *testing.T) {
	dirs := newHost(t)
	isKnown := func(id, movedFrom string) bool {
		c := connect(t, dirs)
		defer c.leave()
		if !c.open(protocol.Origin{ID: id}).UnknownOrigin {
			return true
		}
		if c.open(protocol.Origin{ID: id, IsChecked: true, MovedFrom: movedFrom}).Stage.Dir == "" {
			t.Errorf("%s got no stage", id)
		}
		return false
	}
	got := []bool{isKnown("first", ""), isKnown("first", ""), isKnown("moved", "first"), isKnown("moved", ""), isKnown("first", "")}
	if want := "[true true false true false]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
