package apicheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// checkRequest returns the method that a request calls, or nil if there is none, and the request's problems.
func (d *document) checkRequest(verb, path string, query url.Values, body []byte) (*method, []string) {
	m, variables := d.find(verb, path)
	if m == nil {
		return nil, []string{"the " + d.Name + " API has no such method"}
	}
	c := checker{document: d, request: true}
	for _, name := range slices.Sorted(maps.Keys(m.Parameters)) {
		p := m.Parameters[name]
		if value, ok := variables[name]; ok {
			c.text("path parameter "+name, value, p)
		} else if p.Location == "query" && p.Required && !query.Has(name) {
			c.failf("query parameter "+name, "is required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		at, p := "query parameter "+name, m.Parameters[name]
		if p == nil {
			p = d.Parameters[name]
		}
		if p == nil || p.Location != "query" {
			c.failf(at, "is unknown to %s", m.ID)
			continue
		}
		if len(query[name]) > 1 && !p.Repeated {
			c.failf(at, "is repeated")
		}
		for _, value := range query[name] {
			c.text(at, value, p)
		}
	}
	switch body = bytes.TrimSpace(body); {
	case len(body) == 0:
	case m.Request != nil:
		c.body(body, m.Request)
	case string(body) != "{}":
		c.failf("body", "is sent to %s, which takes none", m.ID)
	}
	return m, c.problems
}

func (d *document) checkReply(m *method, status int, contentType string, body []byte) []string {
	c := checker{document: d}
	if !strings.HasPrefix(contentType, "application/json") {
		c.failf("Content-Type", "is %q, not JSON", contentType)
	}
	switch {
	case status != http.StatusOK:
		c.envelope(status, body)
	case m != nil && m.Response != nil:
		c.body(body, m.Response)
	}
	return c.problems
}

// envelope checks an error body, which no discovery document describes.
func (c *checker) envelope(status int, body []byte) {
	var reply struct {
		Error struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
			Status  string `json:"status"`
			Errors  []struct {
				Domain       string `json:"domain"`
				Reason       string `json:"reason"`
				Message      string `json:"message"`
				Location     string `json:"location"`
				LocationType string `json:"locationType"`
			} `json:"errors"`
			Details []json.RawMessage `json:"details"`
		} `json:"error"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&reply); err != nil {
		c.failf("error", "is not Google's envelope: %v", err)
		return
	}
	e := reply.Error
	if e.Code != status {
		c.failf("error.code", "is %d in a reply with status %d", e.Code, status)
	}
	if e.Message == "" || len(e.Errors) == 0 {
		c.failf("error", "needs a message and errors")
	}
	if c.Name == "container" && !matches("[A-Z_]+", e.Status) {
		c.failf("error.status", "is %q, not the name of a gRPC code", e.Status)
	}
	for i, item := range e.Errors {
		if item.Domain == "" || item.Message == "" || !matches("[a-z][A-Za-z]*", item.Reason) {
			c.failf(fmt.Sprintf("error.errors[%d]", i), "needs a domain, a message and a camelCase reason")
		}
	}
}
