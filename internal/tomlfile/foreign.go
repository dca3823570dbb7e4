package tomlfile

import (
	"fmt"

	"github.com/BurntSushi/toml"
)

// ParseForeign reads the text of another program's file, and passes over the keys that into has no field for.
func ParseForeign[T any](text string, into *T) error {
	if line, err := checkShape(text); err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	_, err := toml.Decode(text, into)
	return err
}
