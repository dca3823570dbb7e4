package login

import "errors"

// A Stage is a part of making a connection.
type Stage int

// The stages, in their order. Package remote describes them.
const (
	StageName Stage = iota
	StageRoute
	StageHostKey
	StageLogin
	StageSession
)

type stagedError struct {
	error
	stage Stage
}

func (s stagedError) Unwrap() error { return s.error }

// AtStage marks err as a failure of that stage.
func AtStage(stage Stage, err error) error {
	if err == nil {
		return nil
	}
	return stagedError{err, stage}
}

// FailedStage tells how far the connection had got that returned err.
func FailedStage(err error) Stage {
	if staged, ok := errors.AsType[stagedError](err); ok {
		return staged.stage
	}
	if _, refused := errors.AsType[refusedError](err); refused {
		return StageLogin
	}
	return StageRoute
}
