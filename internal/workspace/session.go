package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/remote"
)

// maxResult bounds what a host can make the client hold.
const maxResult = 64 << 20

var errStageEnded = errors.New("the host stopped waiting for this client, and removed the upload")

// A helperSession is the dialogue with the helper that holds or visits a stage.
type helperSession struct {
	session *bootstrap.Session

	mu        sync.Mutex
	abandoned error // why an order's replies were left unread
}

// A call is an order, and what to do with its replies.
type call struct {
	name    string        // for errors
	timeout time.Duration // 0 for none
	order   protocol.Order
	log     io.Writer // may be nil
	result  any       // a pointer to the type that protocol names for the order, or nil
}

func withTimeout(ctx context.Context, name string, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, &remote.TimeoutError{Script: name, After: timeout})
}

func (h *helperSession) request(ctx context.Context, request protocol.StageRequest) (protocol.Staged, error) {
	timeout := openTimeout
	if request.Reuse != nil {
		timeout = filesTimeout
	}
	ctx, cancel := withTimeout(ctx, "making the upload folder", timeout)
	defer cancel()
	if err := bootstrap.Send(h.session, request); err != nil {
		return protocol.Staged{}, err
	}
	staged, err := bootstrap.Receive[protocol.Staged](ctx, h.session)
	return staged, cmp.Or(err, staged.Failure.Err())
}

// do waits until the order is done. If ctx ends first, the helper gives the order up when the session is closed.
func (h *helperSession) do(ctx context.Context, c call) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.abandoned != nil {
		return h.abandoned
	}
	ctx, cancel := withTimeout(ctx, c.name, c.timeout)
	defer cancel()
	if err := bootstrap.Send(h.session, c.order); err != nil {
		return err
	}
	last, err := h.readReplies(ctx, c.log)
	if err != nil {
		h.abandoned = err
		return err
	}
	if last.Failure != nil || c.result == nil {
		return last.Failure.Err()
	}
	return json.Unmarshal(last.Result, c.result)
}

// readReplies returns the last reply, with the whole result in it.
func (h *helperSession) readReplies(ctx context.Context, log io.Writer) (protocol.OrderReply, error) {
	var result []byte
	for {
		reply, err := bootstrap.Receive[protocol.OrderReply](ctx, h.session)
		if errors.Is(err, io.EOF) {
			return reply, errStageEnded
		} else if err != nil {
			return reply, err
		}
		if log != nil {
			_, _ = log.Write(reply.Log) // the order goes on whatever becomes of its log
		}
		result = append(result, reply.Result...)
		if len(result) > maxResult {
			return reply, errors.New("the host's answer is larger than 64 MiB")
		}
		if reply.Done {
			reply.Result = result
			return reply, nil
		}
	}
}
