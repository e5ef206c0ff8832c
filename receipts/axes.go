package receipts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// Axis is one dimension of a case. Value is as typed, except that a token count
// such as 32k is spelled out.
type Axis struct{ Name, Value string }

// Axes keeps the sweep file's order. In JSON it is an object whose numbers and
// booleans are unquoted.
type Axes []Axis

// Get returns the value of the named axis.
func (a Axes) Get(name string) (value string, ok bool) {
	for _, axis := range a {
		if axis.Name == name {
			return axis.Value, true
		}
	}
	return "", false
}

func (a Axes) String() string {
	pairs := make([]string, len(a))
	for i, axis := range a {
		pairs[i] = axis.Name + "=" + axis.Value
	}
	return strings.Join(pairs, " ")
}

// MarshalJSON implements json.Marshaler.
func (a Axes) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, axis := range a {
		if i > 0 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(axis.Name) // a string always encodes
		value := []byte(axis.Value)
		if !isLiteral(axis.Value) {
			value, _ = json.Marshal(axis.Value)
		}
		out = append(append(append(out, name...), ':'), value...)
	}
	return append(out, '}'), nil
}

// isLiteral reports whether text is a JSON number or boolean as it stands.
func isLiteral(text string) bool {
	return text == "true" || text == "false" ||
		strings.Trim(text, "0123456789+-.eE") == "" && json.Valid([]byte(text))
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Axes) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil {
		return err
	}
	*a = nil
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		value, err := decoder.Token()
		if err != nil {
			return err
		}
		if _, nested := value.(json.Delim); nested {
			return fmt.Errorf("axis %v is not a plain value", name)
		}
		*a = append(*a, Axis{fmt.Sprint(name), fmt.Sprint(value)})
	}
	return nil
}
