//go:build linux

package sif

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// A header begins a SIF file.
type header struct {
	_           [32]byte // a line that makes the file a script
	Magic       [10]byte
	_           [46]byte // version, CPU, id, times, and the count of free descriptors
	Descriptors int64
	Offset      int64 // of the first descriptor
}

// A descriptor tells of one part of the file.
type descriptor struct {
	_            [4]byte // its type
	IsUsed       bool
	_            [12]byte // ids
	Offset, Size int64
	_            [40]byte // padding, times and owner
	Name         [128]byte
	_            [384]byte
}

const (
	mostDescriptors = 4096
	mostConfigBytes = 1 << 20
)

var errNotSIF = errors.New("it is not a SIF image")

// Defaults returns what the Dockerfile of the image in that file has set. An image that was made otherwise has none.
func Defaults(name string) (job.ImageDefaults, error) {
	file, err := os.Open(name)
	if err != nil {
		return job.ImageDefaults{}, err
	}
	defer file.Close()
	defaults, err := readDefaults(file)
	if isUsersFile(name) { // its definition file may have set the variables anew
		defaults.Env = nil
	}
	return defaults, err
}

func isUsersFile(name string) bool {
	_, err := os.Readlink(name)
	return err == nil
}

func readDefaults(file io.ReaderAt) (job.ImageDefaults, error) {
	read := func(offset int64, into any) error {
		return binary.Read(io.NewSectionReader(file, offset, int64(binary.Size(into))), binary.LittleEndian, into)
	}
	var h header
	if read(0, &h) != nil || string(h.Magic[:]) != "SIF_MAGIC\x00" {
		return job.ImageDefaults{}, errNotSIF
	}
	for i := range min(h.Descriptors, mostDescriptors) {
		var d descriptor
		if read(h.Offset+i*int64(binary.Size(d)), &d) != nil {
			return job.ImageDefaults{}, errNotSIF
		}
		if d.IsUsed && bytes.HasPrefix(d.Name[:], []byte("oci-config.json\x00")) {
			return parseConfig(io.NewSectionReader(file, d.Offset, min(d.Size, mostConfigBytes)))
		}
	}
	return job.ImageDefaults{}, nil
}

func parseConfig(text io.Reader) (job.ImageDefaults, error) {
	var config struct {
		Entrypoint, Env []string
		WorkingDir      string
	}
	if json.NewDecoder(text).Decode(&config) != nil {
		return job.ImageDefaults{}, errNotSIF
	}
	// Apptainer sets the others itself, but it quotes these characters twice.
	garbled := slices.DeleteFunc(config.Env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return !sh.IsName(name) || !strings.ContainsAny(value, "$\"\\`\n")
	})
	return job.ImageDefaults{Entrypoint: config.Entrypoint, WorkingDir: config.WorkingDir, Env: garbled}, nil
}
