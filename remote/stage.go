package remote

import "errors"

// A Stage is a part of making a connection.
type Stage int

// The stages, in their order.
const (
	StageName    Stage = iota // reading the ssh configuration, and looking the name up
	StageRoute                // reaching sshd, through any jump hosts
	StageHostKey              // checking the host's key
	StageLogin                // being let in; a failure here is a refusal
	StageSession              // the first answer after the login
)

type stagedError struct {
	error
	stage Stage
}

func (s stagedError) Unwrap() error { return s.error }

func atStage(stage Stage, err error) error {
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
	if _, refused := errors.AsType[refusal](err); refused {
		return StageLogin
	}
	return StageRoute
}
