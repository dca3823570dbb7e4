//go:build linux

// Package ledger keeps the tally of a login's jobs on a host, and shows it to the other logins. docs/protocol.md has the format.
package ledger

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	// publishedSize is how much of the ledger's end the other logins get.
	publishedSize = 64 << 10
	lockTimeout   = 5 * time.Second
)

func ownPath(dirs hostdir.Dirs) string       { return path.Join(dirs.Host, "ledger") }
func sumPath(dirs hostdir.Dirs) string       { return path.Join(dirs.Host, "ledger-sum") }
func publishedPath(dirs hostdir.Dirs) string { return path.Join(dirs.Ledgers(), job.Slug(dirs.Login)) }

// Add enters a job that has ended.
func Add(dirs hostdir.Dirs, entry hostdir.LedgerEntry) error {
	if err := os.MkdirAll(dirs.Host, 0o700); err != nil {
		return err
	}
	file, err := flock.Open(ownPath(dirs), os.O_RDWR|os.O_APPEND|os.O_CREATE, flock.Exclusive, lockTimeout)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewEncoder(file).Encode(entry); err != nil {
		return err
	}
	sum, err := json.Marshal(readUse(sumPath(dirs)).With(entry))
	if err != nil {
		return err
	}
	if err := replace(sumPath(dirs), string(sum)+"\n"); err != nil {
		return err
	}
	return publish(dirs, file, sum)
}

// Restore publishes the ledger again if its copy has gone, as it does when /var/tmp is emptied.
func Restore(dirs hostdir.Dirs) error {
	if readUse(publishedPath(dirs)).Version != 0 {
		return nil
	}
	use := readUse(sumPath(dirs))
	if use.Version == 0 {
		return nil
	}
	file, err := flock.Open(ownPath(dirs), os.O_RDWR, flock.Exclusive, 0) // whoever has the lock publishes
	if err != nil {
		return err
	}
	defer file.Close()
	sum, err := json.Marshal(use)
	if err != nil {
		return err
	}
	return publish(dirs, file, sum)
}

func publish(dirs hostdir.Dirs, ledger *os.File, sum []byte) error {
	info, err := ledger.Stat()
	if err != nil {
		return err
	}
	from := max(info.Size()-publishedSize, 0)
	lines, err := io.ReadAll(io.NewSectionReader(ledger, from, publishedSize))
	if err != nil {
		return err
	}
	if from > 0 {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
	}
	if err := claim.MakeSharedDirs(dirs, dirs.Ledgers()); err != nil {
		return err
	}
	return replace(publishedPath(dirs), string(sum)+"\n"+string(lines))
}

func replace(name, text string) error {
	file, err := sharedfile.Publish(name, text)
	if err != nil {
		return err
	}
	return file.Close()
}

// readUse returns the zero Use for a file that does not begin with one.
func readUse(name string) hostdir.Use {
	file, _ := sharedfile.Read(name, hostdir.MaxUseSize) // then there is no text
	line, _, _ := bytes.Cut(file.Text, []byte("\n"))
	use, _ := hostdir.ParseUse(line)
	return use
}

// ReadAll returns the recent use that each login has published.
func ReadAll(dirs hostdir.Dirs) (all []hostdir.Use) {
	for _, name := range sharedfile.List(dirs.Ledgers(), hostdir.MaxLedgers) {
		all = append(all, readUse(name))
	}
	return all
}
