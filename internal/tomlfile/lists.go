package tomlfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/fleet/fleet/internal/hint"
)

// fitLists returns a decoded value in the form that t takes, where its meaning is clear: one value stands
// for a list of one. Tables are changed in place.
func fitLists(t reflect.Type, key toml.Key, value any, isSet bool) (any, error) {
	if takesAnything(t) {
		return value, nil
	}
	switch value := value.(type) {
	case map[string]any:
		return value, fitTable(element(t), key, value, isSet)
	case []map[string]any:
		for _, table := range value {
			if err := fitTable(element(t), key, table, isSet); err != nil {
				return nil, err
			}
		}
	case []any:
		if isSet && t.Kind() == reflect.String {
			return joinNames(key, value)
		}
		for _, item := range value {
			if table, isTable := item.(map[string]any); isTable {
				if err := fitTable(element(t), key, table, isSet); err != nil {
					return nil, err
				}
			}
		}
	case int64:
		if isListOf(t, reflect.Int) {
			return []any{value}, nil
		}
	case string:
		if isListOf(t, reflect.Int) {
			return splitNumbers(key, value)
		}
		if isListOf(t, reflect.String) {
			return listOfOne(key, value, isSet)
		}
	}
	return value, nil
}

func fitTable(t reflect.Type, key toml.Key, table map[string]any, isSet bool) error {
	var fields map[string]reflect.StructField
	if t.Kind() == reflect.Struct {
		fields = fieldsOf(t)
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		var itemType reflect.Type
		if field, known := fields[name]; known {
			itemType = field.Type
			isSet = isSetField(field)
		} else if t.Kind() == reflect.Map {
			itemType = t.Elem()
		} else {
			continue
		}
		fitted, err := fitLists(itemType, append(slices.Clip(key), name), table[name], isSet)
		if err != nil {
			return err
		}
		table[name] = fitted
	}
	return nil
}

// isSetField reports whether a field holds names, which may be written as a list or as text with commas.
func isSetField(field reflect.StructField) bool { return field.Tag.Get("set") == "true" }

func isListOf(t reflect.Type, item reflect.Kind) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == item
}

func isSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func joinNames(key toml.Key, items []any) (string, error) {
	names := make([]string, len(items))
	for i, item := range items {
		name, isText := item.(string)
		if !isText {
			return "", hint.Usage(fmt.Errorf("%s must hold names in quotes", key), `write it as in ["gpu1", "gpu2"]`)
		}
		names[i] = name
	}
	return strings.Join(names, ","), nil
}

func splitNumbers(key toml.Key, text string) ([]any, error) {
	var numbers []any
	for _, word := range strings.FieldsFunc(text, isSeparator) {
		number, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			return nil, notNumbers(key)
		}
		numbers = append(numbers, number)
	}
	if len(numbers) == 0 {
		return nil, notNumbers(key)
	}
	return numbers, nil
}

func notNumbers(key toml.Key) error {
	return hint.Usage(fmt.Errorf("%s must be a list of whole numbers", key), "write each of them, as in [0, 1, 2]")
}

func listOfOne(key toml.Key, text string, isSet bool) ([]any, error) {
	switch {
	case text == "":
		return []any{}, nil
	case !isSet && strings.ContainsFunc(text, isSeparator):
		return nil, hint.Usage(fmt.Errorf("%s must be a list: text with a space or a comma may be one item or several", key),
			`write ["a", "b"] for two items, or ["a b"] for one`)
	}
	return []any{text}, nil
}
