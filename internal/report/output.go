package report

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"
)

// WriteWithOutput writes d with the fields stdout and stderr for each host, which need not fit in memory.
// output returns nil readers for a host that ran nothing.
func (d Document) WriteWithOutput(w io.Writer, output func(host string) (stdout, stderr io.Reader)) error {
	entries := d.Hosts
	d.Hosts = []Host{}
	before, after, _ := bytes.Cut(Encode(d), []byte(`"hosts":[]`))

	out := bufio.NewWriterSize(w, 64<<10) // Flush returns its first error
	fmt.Fprintf(out, `%s"hosts":[`, before)
	for i, host := range entries {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		stdout, stderr := output(host.Host)
		fmt.Fprintf(out, `%s,"stdout":`, bytes.TrimSuffix(Encode(host), []byte("}")))
		writeString(out, stdout)
		fmt.Fprint(out, `,"stderr":`)
		writeString(out, stderr)
		_ = out.WriteByte('}')
	}
	fmt.Fprintf(out, "]%s\n", after)
	return out.Flush()
}

// writeString encodes text piece by piece, and cuts no character in two.
func writeString(out *bufio.Writer, text io.Reader) {
	if text == nil {
		_, _ = out.WriteString("null")
		return
	}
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
		quoted := Encode(string(ahead[:end]))
		_, _ = out.Write(quoted[1 : len(quoted)-1])
		_, _ = reader.Discard(end)
	}
	_ = out.WriteByte('"')
}
