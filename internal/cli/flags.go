package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/units"
)

// In a flag's usage, the word in backquotes names its value.

func aliases(short string) []string { return strings.Fields(short) }

func boolFlag(name, short, usage string, to *bool) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases(short), Usage: usage, Destination: to}
}

func listFlag(name, short, usage string, to *[]string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Aliases: aliases(short), Usage: usage, KeepSpace: true,
		Action: func(_ *cli.Context, values []string) error {
			*to = values
			return nil
		}}
}

// parsedFlag calls parse with the flag's value. Its error is the next step for a value that is wrong.
func parsedFlag(name, short, usage string, parse func(string) error) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: aliases(short), Usage: usage, Action: func(_ *cli.Context, value string) error {
		if next := parse(value); next != nil {
			return hint.Usage(fmt.Errorf("--%s cannot be %q", name, value), "%s", next)
		}
		return nil
	}}
}

func textFlag(name, short, usage string, to *string) cli.Flag {
	return parsedFlag(name, short, usage, func(value string) error {
		*to = value
		if value == "" {
			return errors.New("give a value, or leave the flag out")
		}
		return nil
	})
}

func parseNumber(value string, least, most int) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
	}
	return n, nil
}

func numberFlag(name, short, usage string, least, most int, to *int) cli.Flag {
	return parsedFlag(name, short, usage, func(value string) (err error) {
		*to, err = parseNumber(value, least, most)
		return err
	})
}

func countFlag(name, short, usage string, to *int) cli.Flag {
	return numberFlag(name, short, usage, 1, 100_000, to)
}

func portFlag(usage string, to *int) cli.Flag { return numberFlag("port", "", usage, 1, 65535, to) }

func dryRunFlag(to *bool) cli.Flag {
	return boolFlag("dry-run", "", "say what would be done, and change nothing", to)
}

func durationFlag(name, usage string, to *time.Duration) cli.Flag {
	return parsedFlag(name, "", usage, func(value string) (err error) {
		*to, err = units.ParseDuration(value)
		return err
	})
}

// secondsFlag reads a bare number as seconds.
func secondsFlag(name, usage string, to *time.Duration) cli.Flag {
	return parsedFlag(name, "", usage, func(value string) (err error) {
		*to, err = units.ParseSeconds(value)
		return err
	})
}

func checkFilesExist(files []string) error {
	for _, file := range files {
		if file == "" || file == "none" || strings.ContainsAny(file, "~%$") {
			continue // ssh gives these a meaning
		}
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			return hint.Usage(fmt.Errorf("there is no file %s", file), "correct the path")
		}
	}
	return nil
}

func maxUploadFlag(to *int64) cli.Flag {
	return parsedFlag("max-upload", "", "upload up to `SIZE` (default 1G)", func(value string) error {
		mib, err := units.ParseMemory(value)
		*to = max(int64(mib)<<20, 1)
		return err
	})
}

// inheritEnv turns each NAME in env into NAME=VALUE.
func inheritEnv(env []string) error {
	for i, entry := range env {
		if strings.Contains(entry, "=") {
			continue
		}
		value, set := os.LookupEnv(entry)
		if !set {
			return hint.Usage(fmt.Errorf("-e %s: your shell has no such variable", entry), "export it, or write -e %s=VALUE", entry)
		}
		env[i] = entry + "=" + value
	}
	return nil
}
