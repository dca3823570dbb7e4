package remote

import (
	"context"
	"iter"
)

// Lines runs s and yields what it prints, a line at a time. The last pair has an error, which is
// io.EOF if s has ended well. When the loop is left, the script's stdin closes.
func (c *Conn) Lines(ctx context.Context, s Script) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		dialogue, err := c.Converse(ctx, s)
		if err != nil {
			yield("", err)
			return
		}
		defer dialogue.Close()
		for {
			line, err := dialogue.ReadLine(ctx)
			if !yield(line, err) || err != nil {
				return
			}
		}
	}
}
