package dotenv

import (
	"errors"
	"io/fs"
)

// Entries returns a file's values as NAME=VALUE, with no host's variables in them. A missing file has none.
func Entries(file string) ([]string, error) {
	env, err := ReadJobEnv(file, file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return env.Entries(nil)
}
