package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
)

// Encode returns one of this package's types, or a string, as JSON on one line that is safe to show on a terminal.
func Encode[T any](value T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only plain structs come here
	}
	return escapeHighControls(bytes.TrimSpace(buffer.Bytes()))
}

// escapeHighControls escapes U+0080 to U+009F, which JSON allows as they are and some terminals obey.
func escapeHighControls(text []byte) []byte {
	if bytes.IndexByte(text, 0xc2) < 0 { // how each of them begins
		return text
	}
	for r := rune(0x80); r <= 0x9f; r++ {
		text = bytes.ReplaceAll(text, []byte(string(r)), fmt.Appendf(nil, `\u%04x`, r))
	}
	return text
}

// orNull makes a zero value null in JSON.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// orEmpty makes a nil slice [] in JSON.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

// Timestamp returns t in RFC 3339 and UTC, or "" if it is zero.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
