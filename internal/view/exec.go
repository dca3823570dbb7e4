package view

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/fleet/fleet/internal/execute"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/spill"
)

// An ExecView shows the output of one exec.
type ExecView struct {
	Fold     bool // keep the output, and show equal hosts once
	NoPrefix bool
	Quiet    bool // the output goes to files

	t     *Terminal
	hosts map[string]int
	width int

	mu   sync.Mutex
	kept map[string]*keptOutput
}

type keptOutput struct{ stdout, stderr keptStream }

type keptStream struct {
	spill.Buffer
	sum hash.Hash
}

func (k *keptStream) Write(p []byte) (int, error) {
	k.sum.Write(p)
	return k.Buffer.Write(p)
}

// Close keeps the output, which goes with the process.
func (k *keptStream) Close() error { return nil }

// ExecView returns a view for a command on hosts.
func (t *Terminal) ExecView(hosts []string) *ExecView {
	v := &ExecView{t: t, hosts: map[string]int{}, kept: map[string]*keptOutput{}}
	for i, host := range hosts {
		v.hosts[host] = i
		v.width = max(v.width, len(host))
	}
	return v
}

// Piped reports whether stdout goes elsewhere than to a terminal.
func (t *Terminal) Piped() bool { return !t.out.terminal }

// Output returns the writers of a host.
func (v *ExecView) Output(host string) (stdout, stderr io.WriteCloser) {
	if v.Fold || v.t.JSON {
		kept := &keptOutput{keptStream{sum: sha256.New()}, keptStream{sum: sha256.New()}}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.kept[host] = kept
		return &kept.stdout, &kept.stderr
	}
	return v.streamTo(v.t.out, host), v.streamTo(v.t.err, host)
}

func (v *ExecView) streamTo(to stream, host string) io.WriteCloser {
	switch {
	case v.Quiet:
		return unclosed{io.Discard}
	case v.NoPrefix && len(v.hosts) == 1 && !term.IsTerminal(to.fd):
		return unclosed{to} // byte for byte
	case v.NoPrefix:
		return v.t.linePrinter(to, "")
	case !to.terminal:
		return v.t.linePrinter(to, host+": ")
	}
	return v.t.linePrinter(to, to.paint(logStyles[v.hosts[host]%len(logStyles)], host+":")+strings.Repeat(" ", 1+v.width-len(host)))
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// A linePrinter writes whole lines, many at a time, so that those of two hosts never mix.
type linePrinter struct {
	t     *Terminal
	to    stream
	lines *lines.Writer
	batch bytes.Buffer
	err   error
}

func (t *Terminal) linePrinter(to stream, prefix string) *linePrinter {
	const largestBatch = 64 << 10
	p := &linePrinter{t: t, to: to}
	p.lines = lines.NewWriter(func(line string) {
		p.batch.WriteString(prefix)
		p.batch.WriteString(to.hostText(line))
		p.batch.WriteByte('\n')
		if p.batch.Len() > largestBatch {
			p.flush()
		}
	})
	return p
}

func (p *linePrinter) flush() {
	if p.batch.Len() > 0 {
		p.t.mu.Lock()
		defer p.t.mu.Unlock()
		p.t.eraseProgress()
		_, err := p.batch.WriteTo(p.to)
		p.err = cmp.Or(p.err, err)
		p.batch.Reset()
	}
}

func (p *linePrinter) Write(data []byte) (int, error) {
	_, _ = p.lines.Write(data) // it does not fail
	p.flush()
	return len(data), p.err
}

func (p *linePrinter) Close() error {
	p.lines.Flush()
	p.flush()
	return p.err
}

// Show writes what is left to say once every host has ended.
func (v *ExecView) Show(results []hosts.Result[execute.Executed]) (err error) {
	t := v.t
	t.endProgress()
	if v.Fold && !t.JSON {
		stdoutErr := v.fold(t.out, results, func(k *keptOutput) *keptStream { return &k.stdout })
		stderrErr := v.fold(t.err, results, func(k *keptOutput) *keptStream { return &k.stderr })
		err = cmp.Or(stdoutErr, stderrErr)
	}
	detached := table{header: []string{"HOST", "PID", "LOG"}, right: map[int]bool{1: true}}
	saved := table{header: []string{"HOST", "EXIT", "STDOUT", "STDERR"}, right: map[int]bool{1: true}}
	for _, result := range results {
		done, code := result.Value, ""
		switch {
		case done.PID != 0:
			detached.add(cell{result.Host, bold}, number(done.PID), cell{text: done.Log})
		case done.StdoutFile != "" && !v.Fold:
			if done.ExitCode != nil {
				code = strconv.Itoa(*done.ExitCode)
			}
			saved.add(cell{result.Host, bold}, cell{text: code}, cell{text: done.StdoutFile}, cell{text: done.StderrFile})
		}
	}
	t.printTable(&detached)
	t.printTable(&saved)
	record(t, results, report.NewExecuted)
	return err
}

// fold writes each different output once, under the hosts that gave it.
func (v *ExecView) fold(to stream, results []hosts.Result[execute.Executed], pick func(*keptOutput) *keptStream) error {
	var order []*keptStream
	hostsOf := map[string][]string{}
	for _, result := range results {
		if kept := v.kept[result.Host]; kept != nil && pick(kept).Size() > 0 {
			sum := string(pick(kept).sum.Sum(nil))
			if hostsOf[sum] == nil {
				order = append(order, pick(kept))
			}
			hostsOf[sum] = append(hostsOf[sum], result.Host)
		}
	}
	for _, output := range order {
		hosts := hostsOf[string(output.sum.Sum(nil))]
		title, rule := FoldHosts(hosts), to.paint(dim, "---------------")
		if len(hosts) > 1 {
			title += fmt.Sprintf(" (%d)", len(hosts))
		}
		v.t.write(to, rule+"\n"+to.paint(bold, title)+"\n"+rule+"\n")
		printer := v.t.linePrinter(to, "")
		_, copyErr := io.Copy(printer, output.Reader())
		closeErr := printer.Close()
		if err := cmp.Or(copyErr, closeErr); err != nil {
			return err
		}
	}
	return nil
}

// Planned says what an exec would run, and where.
func (v *ExecView) Planned(results []hosts.Result[execute.Executed], what string) {
	v.t.report.DryRun = true
	record(v.t, results, report.NewExecuted)
	v.t.Print("would run on %s: %s", FoldHosts(hostNames(results)), what)
}

func hostNames[T any](results []hosts.Result[T]) []string {
	names := make([]string, len(results))
	for i, result := range results {
		names[i] = result.Host
	}
	return names
}

// Finish is the Terminal's Finish, with each host's output in the JSON.
func (v *ExecView) Finish(err error) {
	t := v.t
	t.showError(err)
	if !t.JSON {
		return
	}
	// ReportFailedOutput tells of a write that fails.
	_ = t.report.Final(err).WriteWithOutput(t.out, func(host string) (stdout, stderr io.Reader) {
		kept := v.kept[host]
		if kept == nil {
			return nil, nil
		}
		return kept.stdout.Reader(), kept.stderr.Reader()
	})
}
