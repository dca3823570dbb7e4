// Package metrics reads the scalars that a job has left in its metrics.json.
package metrics

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// FileName is that of the file, in $FLEET_OUT.
const FileName = "metrics.json"

// mostBytes is the size of the largest file that is read.
const mostBytes = 1 << 20

const (
	mostScalars = 300
	longestText = 200 // of a name or a value, in bytes
)

// Parse returns the scalars of a file in their order. Those of nested objects are named as in "val.loss".
// It leaves out lists, nulls and long texts. Its errors go on a sentence that begins with the file's name.
func Parse(data []byte) ([]Scalar, error) {
	if len(data) > mostBytes {
		return nil, errors.New("is larger than 1 MiB")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	data = quoteNonFinite(data)
	if err := checkIsOneObject(data); err != nil {
		return nil, err
	}
	p := parser{decoder: json.NewDecoder(bytes.NewReader(data))}
	p.decoder.UseNumber()
	if err := p.readValue(nil); err != nil {
		return nil, err
	}
	return p.scalars, nil
}

// nonFiniteMark begins the string that stands for NaN or an infinity, which Python writes and JSON lacks.
const nonFiniteMark = "\x00"

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(?i)-?\b(?:nan|infinity|inf)\b`)

func quoteNonFinite(data []byte) []byte {
	return stringOrNonFinite.ReplaceAllFunc(data, func(found []byte) []byte {
		name := "Infinity"
		switch {
		case found[0] == '"':
			return found
		case bytes.HasSuffix(bytes.ToLower(found), []byte("nan")):
			name = "NaN"
		case found[0] == '-':
			name = "-Infinity"
		}
		return []byte(`"\u0000` + name + `"`)
	})
}

func checkIsOneObject(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	var first json.RawMessage
	err := decoder.Decode(&first)
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf("is not JSON: line %d: %w; write it with a JSON library, such as Python's json", line, err)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("is empty")
	case err != nil:
		return errors.New("is cut short")
	case first[0] != '{':
		return errors.New(`is not an object, such as {"loss": 0.3}`)
	case len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		return errors.New("goes on after its first object; write it anew each time, and do not append")
	}
	return nil
}

type parser struct {
	decoder *json.Decoder
	scalars []Scalar
}

// readValue reads what has the name that keys make.
func (p *parser) readValue(keys []string) error {
	token, err := p.decoder.Token()
	if err != nil {
		return err
	}
	switch value := token.(type) {
	case json.Delim:
		return p.readMembers(value, keys)
	case json.Number:
		return p.add(keys, Number, value.String())
	case bool:
		return p.add(keys, Truth, strconv.FormatBool(value))
	case string:
		if name, isMarked := strings.CutPrefix(value, nonFiniteMark); isMarked {
			return p.add(keys, NonFinite, name)
		}
		return p.add(keys, Text, value)
	}
	return nil
}

func (p *parser) readMembers(opening json.Delim, keys []string) error {
	for p.decoder.More() {
		var err error
		if opening == '[' {
			err = p.decoder.Decode(new(json.RawMessage))
		} else {
			err = p.readMember(keys)
		}
		if err != nil {
			return err
		}
	}
	_, err := p.decoder.Token()
	return err
}

func (p *parser) readMember(keys []string) error {
	token, err := p.decoder.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string) // a key is always one
	keys = append(keys, key)
	if len(strings.Join(keys, ".")) > longestText {
		return p.decoder.Decode(new(json.RawMessage))
	}
	return p.readValue(keys)
}

// add lets the last of a name win, as Python does.
func (p *parser) add(keys []string, kind Kind, text string) error {
	scalar := Scalar{Name: strings.Join(keys, "."), Kind: kind, Text: text}
	earlier := slices.IndexFunc(p.scalars, func(other Scalar) bool { return other.Name == scalar.Name })
	switch {
	case len(text) > longestText:
	case earlier >= 0:
		p.scalars[earlier] = scalar
	case len(p.scalars) == mostScalars:
		return fmt.Errorf("has more than %d scalars; put a history in a list", mostScalars)
	default:
		p.scalars = append(p.scalars, scalar)
	}
	return nil
}
