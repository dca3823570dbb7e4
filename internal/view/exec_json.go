package view

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/fleet/fleet/fleet"
)

type executedJSON struct {
	ExitCode   *int   `json:"exit_code"`
	PID        int    `json:"pid,omitempty"`
	Log        string `json:"log,omitempty"`
	StdoutFile string `json:"stdout_file,omitempty"`
	StderrFile string `json:"stderr_file,omitempty"`
}

func toExecutedJSON(e fleet.Executed) executedJSON {
	return executedJSON{e.ExitCode, e.PID, e.Log, e.StdoutFile, e.StderrFile}
}

// Finish is the Terminal's Finish, for a document that need not fit in memory.
func (v *ExecView) Finish(err error) {
	t := v.t
	wantsJSON := t.JSON
	t.JSON = false
	if t.Finish(err); !wantsJSON {
		return
	}
	d := t.finalDocument(err)
	hosts := d.Hosts
	d.Hosts = []hostJSON{}
	before, after, _ := bytes.Cut(encode(d), []byte(`"hosts":[]`))

	// stdout keeps the error of a write that fails.
	out := bufio.NewWriterSize(t.out, 64<<10)
	_, _ = out.WriteString(string(before) + `"hosts":[`)
	for i, host := range hosts {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(bytes.TrimSuffix(encode(host), []byte("}")))
		if kept := v.kept[host.Host]; kept != nil {
			_, _ = out.WriteString(`,"stdout":`)
			writeJSONString(out, kept.stdout.Reader())
			_, _ = out.WriteString(`,"stderr":`)
			writeJSONString(out, kept.stderr.Reader())
		} else {
			_, _ = out.WriteString(`,"stdout":null,"stderr":null`)
		}
		_ = out.WriteByte('}')
	}
	_, _ = out.WriteString("]" + string(after) + "\n")
	_ = out.Flush()
}

// writeJSONString encodes text piece by piece, and cuts no character in two.
func writeJSONString(out *bufio.Writer, text io.Reader) {
	const piece = 32 << 10
	reader := bufio.NewReaderSize(text, piece+utf8.UTFMax)
	_ = out.WriteByte('"')
	for {
		ahead, _ := reader.Peek(piece + utf8.UTFMax)
		if len(ahead) == 0 {
			break
		}
		end := min(len(ahead), piece)
		for end < len(ahead) && !utf8.RuneStart(ahead[end]) {
			end++
		}
		quoted := encode(string(ahead[:end]))
		_, _ = out.Write(quoted[1 : len(quoted)-1])
		_, _ = reader.Discard(end)
	}
	_ = out.WriteByte('"')
}
