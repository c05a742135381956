package apicheck

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// checker collects the problems of one request or reply.
type checker struct {
	*document
	// request is true when checking a request. A request may contain null, which clears a field.
	request  bool
	problems []string
}

func (c *checker) failf(at, format string, args ...any) {
	c.problems = append(c.problems, at+" "+fmt.Sprintf(format, args...))
}

func (c *checker) body(data []byte, s *schema) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid(data) {
		c.failf("body", "is not JSON")
		return
	}
	c.value(s.Ref, value, s)
}

func (c *checker) value(at string, value any, s *schema) {
	if s.Ref != "" {
		s = c.Schemas[s.Ref]
	}
	if s.Type == "any" || (value == nil && c.request) {
		return
	}
	got := "null"
	switch v := value.(type) {
	case map[string]any:
		if got = "object"; s.Type == got {
			c.object(at, v, s)
		}
	case []any:
		if got = "array"; s.Type == got {
			for i, item := range v {
				c.value(fmt.Sprintf("%s[%d]", at, i), item, s.Items)
			}
		}
	case string:
		if got = "string"; s.Type == got {
			c.text(at, v, s)
		}
	case json.Number:
		if got = "number"; s.Type == "integer" {
			got = s.Type
			c.text(at, v.String(), s)
		}
	case bool:
		got = "boolean"
	}
	if got != s.Type {
		c.failf(at, "has type %s, want %s", got, strings.TrimSpace(s.Type+" "+s.Format))
	}
}

func (c *checker) object(at string, fields map[string]any, s *schema) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := s.Properties[name]
		if field == nil {
			field = s.AdditionalProperties
		}
		if field == nil {
			c.failf(at+"."+name, "is an unknown field")
			continue
		}
		if name == "kind" && field.Default != "" && fields[name] != field.Default {
			c.failf(at+".kind", "is %v, want %s", fields[name], field.Default)
		}
		c.value(at+"."+name, fields[name], field)
	}
}

// text checks a scalar in the form that it has in a URL or a JSON string.
func (c *checker) text(at, value string, s *schema) {
	if len(s.Enum) > 0 && !slices.Contains(s.Enum, value) {
		c.failf(at, "is %q, which is not in its enum", value)
	}
	if s.Pattern != "" && !matches(s.Pattern, value) {
		c.failf(at, "is %q, which does not match the pattern %s", value, s.Pattern)
	}
	var err error
	switch s.Format {
	case "int32":
		_, err = strconv.ParseInt(value, 10, 32)
	case "uint32":
		_, err = strconv.ParseUint(value, 10, 32)
	case "int64":
		_, err = strconv.ParseInt(value, 10, 64)
	case "uint64":
		_, err = strconv.ParseUint(value, 10, 64)
	case "byte": // in either alphabet, padded or not
		_, err = base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(value))
	case "google-datetime":
		_, err = time.Parse(time.RFC3339, value)
	}
	if err != nil {
		c.failf(at, "is %q, which is not a valid %s", value, s.Format)
	}
	if s.Type == "boolean" && value != "true" && value != "false" {
		c.failf(at, "is %q, which is not a valid boolean", value)
	}
}
