//go:build linux

package prepare

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fleet/fleet/internal/helper/environment"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// pieceSize keeps a reply well within the longest line.
const pieceSize = 256 << 10

// Main is the command protocol.CommandStage.
func Main(dirs hostdir.Dirs, _ []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return Serve(ctx, dirs, protocol.Greet(os.Stdin, os.Stdout))
}

// Serve holds a stage and works off the client's orders, until the client has gone or ctx ends.
func Serve(ctx context.Context, dirs hostdir.Dirs, client *protocol.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-client.Gone():
			cancel()
		case <-ctx.Done():
		}
	}()

	s := &session{dirs: dirs, client: client}
	end, err := s.begin(ctx)
	if err != nil {
		send(ctx, client, protocol.Staged{Failure: protocol.FailureOf(err)})
		return nil
	}
	send(ctx, client, protocol.Staged{Stage: s.stage, IsReused: s.isReused})
	for {
		order, err := receive[protocol.Order](ctx, client)
		if err != nil {
			return end()
		}
		s.answer(ctx, order)
	}
}

type session struct {
	dirs   hostdir.Dirs
	client *protocol.Client
	stage  job.Stage

	isReused bool
}

func (s *session) begin(ctx context.Context) (end func() error, err error) {
	for {
		request, err := receive[protocol.StageRequest](ctx, s.client)
		if err != nil {
			return nil, err
		}
		if request.Visit != nil {
			return s.visit(*request.Visit)
		}
		origin := request.Origin
		projectDir := job.NewStage(s.dirs.Host, request.Project, request.ID).ProjectDir
		if origin == nil || origin.IsChecked || !stage.IsOfOtherOrigins(projectDir, origin.ID) {
			return s.create(request)
		}
		send(ctx, s.client, protocol.Staged{UnknownOrigin: true})
	}
}

func (s *session) create(request protocol.StageRequest) (end func() error, err error) {
	if err := os.MkdirAll(s.dirs.Host, 0o700); err != nil {
		return nil, err
	}
	// Docker reports a mount by this path, and clean compares them.
	s.dirs.Host, err = filepath.EvalSymlinks(s.dirs.Host)
	if err != nil {
		return nil, err
	}
	held, err := stage.Create(s.dirs, request.Project, request.ID)
	if err != nil {
		return nil, err
	}
	if origin := request.Origin; origin != nil {
		if err := held.NoteOrigin(origin.ID, origin.Record, origin.MovedFrom); err != nil {
			return nil, errors.Join(err, held.End())
		}
	}
	s.stage = held.Stage
	if request.Reuse != nil {
		if err := s.reuse(*request.Reuse); err != nil {
			return nil, errors.Join(err, held.End())
		}
	}
	return held.End, nil
}

func (s *session) reuse(order protocol.Reuse) error {
	frozen := s.stage
	frozen.Code, frozen.Git = order.Code, order.Git
	err := stage.Reuse(frozen, s.outputDirs(order.Freeze), order.Changes, order.IsReadOnly)
	if errors.Is(err, stage.ErrNotLatest) {
		return nil
	} else if err != nil {
		return err
	}
	s.stage, s.isReused = frozen, true
	return stage.NoteSource(frozen, string(order.Patch))
}

func (s *session) outputDirs(order protocol.Freeze) (dirs []string) {
	for _, output := range order.Outputs {
		dirs = append(dirs, filepath.Join(s.stage.ProjectDir, output))
	}
	return dirs
}

func (s *session) visit(existing job.Stage) (end func() error, err error) {
	leave, err := stage.Enter(existing)
	if err != nil {
		return nil, err
	}
	s.stage = existing
	return func() error {
		leave()
		if _, err := os.Stat(existing.Dir); err == nil {
			return nil
		}
		return stage.PruneImages(s.dirs, existing) // the stage has ended under this visit, and could not
	}, nil
}

func (s *session) answer(ctx context.Context, order protocol.Order) {
	result, err := s.do(ctx, order, logWriter{ctx, s.client})
	var encoded []byte
	if err == nil {
		encoded, err = json.Marshal(result)
	}
	for len(encoded) > pieceSize {
		send(ctx, s.client, protocol.OrderReply{Result: encoded[:pieceSize]})
		encoded = encoded[pieceSize:]
	}
	send(ctx, s.client, protocol.OrderReply{Result: encoded, Done: true, Failure: protocol.FailureOf(err)})
}

// do returns the result that protocol names for the order, or nil if it has none.
func (s *session) do(ctx context.Context, order protocol.Order, log io.Writer) (result any, err error) {
	switch {
	case order.Freeze != nil:
		return nil, s.freeze(*order.Freeze)
	case order.MakeWritable != nil:
		return nil, makeWritable(order.MakeWritable)
	case order.Keep != nil:
		kept := s.stage
		kept.ImageSlot = order.Keep.Slot
		return nil, stage.Keep(kept, order.Keep.Image)
	case order.Environment != nil:
		return nil, environment.Make(ctx, s.stage, *order.Environment, log)
	case order.Render != nil:
		rendered, err := render(ctx, *order.Render)
		return rendered, cmp.Or(err, s.blameDocker(rendered.Refused))
	case order.FindImages != nil:
		return findImages(ctx, order.FindImages), nil
	case order.Build != nil:
		built, err := build(ctx, s.stage, *order.Build, log)
		return built, cmp.Or(err, s.blameDocker(built.Failed))
	case order.Dependencies != nil:
		return startDependencies(ctx, s.dirs, *order.Dependencies), nil
	case order.PruneImages:
		return nil, stage.NoteBuilt(s.stage)
	}
	return nil, errors.New("the order is empty")
}

// blameDocker returns an error if Docker has failed, and may not read the stage.
func (s *session) blameDocker(hasFailed bool) error {
	if err := docker.CheckReads(s.dirs.Host); hasFailed && err != nil {
		return protocol.Fail(protocol.HostFault, err)
	}
	return nil
}

func (s *session) freeze(order protocol.Freeze) error {
	s.stage.Code, s.stage.Git = order.Code, order.Git
	if order.IsKept {
		if err := stage.Restore(s.stage); err != nil {
			return err
		}
	}
	if err := stage.NoteSource(s.stage, string(order.Patch)); err != nil {
		return err
	}
	return stage.Freeze(s.stage, s.outputDirs(order))
}

func makeWritable(paths []protocol.Writable) error {
	for _, writable := range paths {
		if err := workdir.OpenTo(string(writable.Path), writable.User); err != nil {
			return err
		}
	}
	return nil
}

// A logWriter passes a program's output on to the client.
type logWriter struct {
	ctx    context.Context
	client *protocol.Client
}

func (w logWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, pieceSize) {
		send(w.ctx, w.client, protocol.OrderReply{Log: slices.Clone(piece)})
	}
	return len(p), nil
}

// send gives up when ctx ends: a client that is frozen reads nothing, and its stage must go all the same.
func send[T any](ctx context.Context, client *protocol.Client, reply T) {
	if ctx.Err() != nil {
		return
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		protocol.Send(client, reply)
	}()
	select {
	case <-sent:
	case <-ctx.Done():
	}
}

func receive[T any](ctx context.Context, client *protocol.Client) (T, error) {
	type received struct {
		message T
		err     error
	}
	next := make(chan received, 1)
	go func() {
		message, err := protocol.Receive[T](client)
		next <- received{message, err}
	}()
	select {
	case r := <-next:
		return r.message, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
