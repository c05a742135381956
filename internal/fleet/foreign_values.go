package fleet

import (
	"math"
	"strconv"
	"strings"
)

// Kubernetes' tools read YAML 1.1, where y is true and 010 is 8.

// Bool reads the value by YAML 1.1's rules, and reports whether it is a boolean.
func (s Source) Bool() (value, ok bool) {
	switch strings.ToLower(s.Text()) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

// Int reads the value by YAML 1.1's rules, and reports whether it is a whole number that fits in the given bits.
func (s Source) Int(bits int) (value int64, ok bool) {
	text := strings.ReplaceAll(s.Text(), "_", "")
	value, err := strconv.ParseInt(text, 0, bits)
	if f, notFloat := strconv.ParseFloat(text, 64); err != nil && notFloat == nil && f == math.Trunc(f) {
		value, err = strconv.ParseInt(strconv.FormatFloat(f, 'f', 0, 64), 10, bits)
	}
	return value, err == nil
}
