package lab

import "fmt"

// steps is the T of a program: a failure ends the attempt that it is part of.
type steps struct{}

type failure struct{ error }

func (steps) Helper() {}

func (steps) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Attempt gives a program a T, and returns the failure that ended do, if one did.
func Attempt(do func(T)) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	do(steps{})
	return nil
}
