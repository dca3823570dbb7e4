//go:build linux

// Package ledger keeps the tally of a login's jobs on a host, and shows it to the other logins. docs/protocol.md has the format.
package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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
	// tailSize is how much of the ledger's end is published after every job. The whole is published only when the two would leave a gap.
	tailSize    = 64 << 10
	lockTimeout = 5 * time.Second
)

// publishedName differs between the people on one login who each have a remote_dir, and so a ledger.
func publishedName(dirs hostdir.Dirs) string {
	digest := sha256.Sum256([]byte(path.Clean(dirs.Remote)))
	return fmt.Sprintf("%s.%x", job.Slug(dirs.Login), digest[:4])
}

func ownPath(dirs hostdir.Dirs) string     { return path.Join(dirs.Host, "ledger") }
func sumPath(dirs hostdir.Dirs) string     { return path.Join(dirs.Host, "ledger-sum") }
func tailPath(dirs hostdir.Dirs) string    { return path.Join(dirs.Ledgers(), publishedName(dirs)) }
func historyPath(dirs hostdir.Dirs) string { return path.Join(dirs.Histories(), publishedName(dirs)) }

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
	size := sizeOf(ownPath(dirs))
	if err := json.NewEncoder(file).Encode(entry); err != nil {
		return errors.Join(err, file.Truncate(size)) // half a line would spoil the next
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

// Restore enters the jobs that have lost their supervisor, as in a reboot. It publishes the ledger again
// if a copy has gone, as they do when /var/tmp is emptied.
func Restore(dirs hostdir.Dirs) error {
	if err := enterLostJobs(dirs); err != nil {
		return err
	}
	if readUse(tailPath(dirs)).Version != 0 && !needsHistory(dirs) {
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

func needsHistory(dirs hostdir.Dirs) bool {
	beforeTail := sizeOf(ownPath(dirs)) - tailSize
	return beforeTail > 0 && sizeOf(historyPath(dirs)) <= beforeTail
}

// sizeOf returns 0 for a file that is not there.
func sizeOf(name string) int64 {
	info, err := os.Lstat(name)
	if err != nil {
		return 0
	}
	return info.Size()
}

func publish(dirs hostdir.Dirs, ledger *os.File, sum []byte) error {
	size := sizeOf(ownPath(dirs))
	from := max(size-tailSize, 0)
	lines, err := io.ReadAll(io.NewSectionReader(ledger, from, tailSize))
	if err != nil {
		return err
	}
	if from > 0 {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
	}
	if err := claim.MakeSharedDirs(dirs, dirs.Ledgers()); err != nil {
		return err
	}
	if err := replace(tailPath(dirs), string(sum)+"\n"+string(lines)); err != nil || !needsHistory(dirs) {
		return err
	}
	whole, err := io.ReadAll(io.NewSectionReader(ledger, 0, size))
	if err != nil {
		return err
	}
	if err := claim.MakeSharedDirs(dirs, dirs.Histories()); err != nil {
		return err
	}
	return replace(historyPath(dirs), string(whole))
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
