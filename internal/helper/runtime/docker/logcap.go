//go:build linux

package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/container"
)

// logStartSize is so small that Docker's first file of a log always holds more, even of the shortest lines.
const logStartSize = 256 << 10

// logSettings are how the daemon or a user wants a container's log kept.
type logSettings struct {
	Driver  string            `json:"log-driver"`
	Options map[string]string `json:"log-opts"`
}

// apply lays the --log-driver and --log-opt among the arguments of docker or dockerd over s.
func (s logSettings) apply(args []string) logSettings {
	if driver := lastOf(optionValues(args, "--log-driver")); driver != "" && driver != cmp.Or(s.Driver, "json-file") {
		s = logSettings{Driver: driver} // the daemon's options are for its own driver
	}
	options := map[string]string{}
	maps.Copy(options, s.Options)
	for _, option := range optionValues(args, "--log-opt") {
		name, value, _ := strings.Cut(option, "=")
		options[name] = value
	}
	s.Options = options
	return s
}

// needsCap reports whether the log goes to a file of the host, of whose size nobody has said anything.
func (s logSettings) needsCap() bool {
	isFile := s.Driver == "" || s.Driver == "json-file" || s.Driver == "local"
	return isFile && s.Options["max-size"] == "" && s.Options["max-file"] == ""
}

func optionValues(args []string, name string) (values []string) {
	for i, arg := range args {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			values = append(values, value)
		} else if arg == name && i+1 < len(args) {
			values = append(values, args[i+1])
		}
	}
	return values
}

func lastOf(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// daemonLogSettings reads dockerd's config file and command line, since no call of docker tells its log options.
func daemonLogSettings() (logSettings, error) {
	pid, _ := os.ReadFile("/var/run/docker.pid")
	line, _ := os.ReadFile(path.Join("/proc", strings.TrimSpace(string(pid)), "cmdline")) // it may be hidden
	args := strings.Split(string(line), "\x00")
	var settings logSettings
	text, err := os.ReadFile(cmp.Or(lastOf(optionValues(args, "--config-file")), "/etc/docker/daemon.json"))
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return settings, err
	}
	return settings.apply(args), nil
}

// WithLogCap calls create, and tells it whether to give the container container.LogCap. userArgs are those of docker create.
func WithLogCap(userArgs []string, create func(capLog bool) error) error {
	settings, err := daemonLogSettings()
	if err != nil || !settings.apply(userArgs).needsCap() {
		return create(false)
	}
	err = create(true)
	if err != nil && strings.Contains(err.Error(), "unknown log opt") { // the daemon has its driver from elsewhere
		return create(false)
	}
	return err
}

func (d Details) hasLogCap() bool {
	options := d.HostConfig.LogConfig.Config
	return options["max-size"] == container.LogCapSize && options["max-file"] == container.LogCapFiles
}

// A logKeeper saves the start of a container's log before Docker can drop it. Most logs never grow that long, and leave no file.
type logKeeper struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func startLogKeeper(id, file string) *logKeeper {
	ctx, cancel := context.WithCancel(context.Background())
	k := &logKeeper{cancel, make(chan struct{})}
	go func() {
		defer close(k.done)
		keepLogStart(ctx, id, file)
	}()
	return k
}

// end returns once a start that was read has been saved. k may be nil.
func (k *logKeeper) end() {
	if k != nil {
		k.cancel()
		<-k.done
	}
}

func keepLogStart(ctx context.Context, id, file string) {
	if _, err := os.Stat(file); err == nil { // from before a restart
		return
	}
	start := readLog(ctx, logStartSize, "--follow", id)
	for len(start) < logStartSize {
		select {
		case <-ctx.Done():
			return
		case <-time.After(logRetryInterval): // dockerd has restarted
			start = readLog(ctx, logStartSize, "--follow", id)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logRetryInterval)
	defer cancel()
	mark := readLog(ctx, container.LogMarkSize, "--timestamps", id)
	if len(mark) < container.LogMarkSize || os.MkdirAll(path.Dir(file), 0o700) != nil {
		return
	}
	if os.WriteFile(file, append(mark, start...), 0o600) != nil {
		os.Remove(file)
	}
}

const logRetryInterval = 5 * time.Second

// readLog returns up to size bytes from the start of what docker logs prints.
func readLog(ctx context.Context, size int64, args ...string) []byte {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, "docker", append([]string{"logs"}, args...)...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil
	}
	cmd.Stderr = cmd.Stdout
	if cmd.Start() != nil {
		return nil
	}
	// Under sudo, docker outlives the kill until it next writes.
	defer context.AfterFunc(ctx, func() { output.Close() })()
	read, _ := io.ReadAll(io.LimitReader(output, size)) // too little is how a failure shows
	go func() { _ = cmd.Wait() }()
	return read
}
