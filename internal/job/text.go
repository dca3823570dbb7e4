package job

import (
	"encoding/json"
	"unicode/utf8"
)

// Text is a string that comes through JSON unchanged, even if it is not UTF-8.
type Text string

// rawText is the JSON of a Text that is not UTF-8.
type rawText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return json.Marshal(string(t))
	}
	return json.Marshal(rawText{[]byte(t)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var raw rawText
	err := json.Unmarshal(data, &raw)
	*t = Text(raw.Base64)
	return err
}

// Words are strings that come through JSON as a Text does.
type Words []string

// MarshalJSON implements json.Marshaler.
func (w Words) MarshalJSON() ([]byte, error) {
	texts := make([]Text, len(w))
	for i, word := range w {
		texts[i] = Text(word)
	}
	return json.Marshal(texts)
}

// UnmarshalJSON implements json.Unmarshaler.
func (w *Words) UnmarshalJSON(data []byte) error {
	var texts []Text
	err := json.Unmarshal(data, &texts)
	*w = nil
	for _, text := range texts {
		*w = append(*w, string(text))
	}
	return err
}
