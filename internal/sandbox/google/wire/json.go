package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// Opaque is a field that the fake stores and echoes without looking inside.
type Opaque = json.RawMessage

// IsEmpty reports whether an opaque field holds nothing but empty objects and lists.
func IsEmpty(field Opaque) bool {
	var list []Opaque
	var object map[string]Opaque
	switch {
	case len(field) == 0:
		return true
	case json.Unmarshal(field, &list) == nil:
		return len(list) == 0
	case json.Unmarshal(field, &object) != nil:
		return false
	}
	for _, member := range object {
		if !IsEmpty(member) {
			return false
		}
	}
	return true
}

// Int64 is a 64-bit integer. Google accepts it as a JSON number or string, and always writes a string.
type Int64 int64

func (n Int64) String() string { return strconv.FormatInt(int64(n), 10) }

// MarshalJSON writes the number as a string.
func (n Int64) MarshalJSON() ([]byte, error) { return []byte(`"` + n.String() + `"`), nil }

// UnmarshalJSON reads a number or a string.
func (n *Int64) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	if err != nil {
		return fmt.Errorf("%s is not a 64-bit integer", data)
	}
	*n = Int64(value)
	return nil
}

// Decode reads a request body. A null counts as absent, no body counts as an
// empty object, and a field that T lacks is an error.
func Decode[T any](body []byte) (T, error) {
	var value T
	body, err := object(body)
	if err == nil && bytes.Contains(body, []byte("null")) {
		body, err = jsonpatch.MergePatch([]byte("{}"), body)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&value)
	}
	return value, badJSON(err)
}

// Patch returns a copy of base with a JSON merge patch applied, as strictly as Decode.
func Patch[T any](base T, patch []byte) (T, error) {
	patch, err := object(patch)
	if err != nil {
		return base, badJSON(err)
	}
	before, err := json.Marshal(base)
	if err != nil {
		return base, err
	}
	after, err := jsonpatch.MergePatch(before, patch)
	if err != nil {
		return base, badJSON(err)
	}
	return Decode[T](after)
}

// Same reports whether two values encode as equivalent JSON.
func Same[T any](a, b T) bool {
	// Wrapped in lists, so that scalars and nulls compare too.
	left, leftErr := json.Marshal([]T{a})
	right, rightErr := json.Marshal([]T{b})
	if leftErr != nil || rightErr != nil {
		return false
	}
	return bytes.Equal(left, right) || bytes.Equal(sortKeys(left), sortKeys(right))
}

func sortKeys(valid []byte) []byte {
	var value any
	_ = json.Unmarshal(valid, &value) // it has just been encoded
	sorted, _ := json.Marshal(value)
	return sorted
}

func object(body []byte) ([]byte, error) {
	body = bytes.TrimSpace(body)
	if len(body) == 0 {
		return []byte("{}"), nil
	}
	if body[0] != '{' || !json.Valid(body) {
		return nil, errors.New("the body is not a JSON object")
	}
	return body, nil
}

func badJSON(err error) error {
	if err == nil {
		return nil
	}
	problem := strings.TrimPrefix(err.Error(), "json: ")
	if name, ok := strings.CutPrefix(problem, "unknown field "); ok {
		problem = "Unknown name " + name + ": Cannot find field."
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		problem = fmt.Sprintf("Invalid value at '%s': unexpected %s.", mismatch.Field, mismatch.Value)
	}
	return &Error{
		Code: http.StatusBadRequest, Reason: "invalid", Status: "INVALID_ARGUMENT",
		Message: "Invalid JSON payload received. " + problem,
	}
}

// Value returns what p points to, or the zero value.
func Value[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}

// Default sets *field to value if it is nil.
func Default[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
