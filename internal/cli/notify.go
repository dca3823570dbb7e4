package cli

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/job"
)

// notifyFlag leaves it to the operation to check the URL, since a flag's error repeats its value.
func notifyFlag(to *job.Secret) cli.Flag {
	return parsedFlag("notify", "", "have the host POST to `URL` when the work ends", func(value string) error {
		*to = job.Secret(value)
		if value == "" {
			return errors.New("give a URL, or leave the flag out")
		}
		return nil
	})
}
