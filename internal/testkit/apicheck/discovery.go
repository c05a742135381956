package apicheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// document is the part of a discovery document that describes the wire.
type document struct {
	Name        string             `json:"name"`
	ServicePath string             `json:"servicePath"`
	Parameters  map[string]*schema `json:"parameters"`
	Schemas     map[string]*schema `json:"schemas"`
	resource

	// routes holds the methods by their verb and the length of their path.
	routes map[routeKey][]*method
}

type resource struct {
	Methods   map[string]*method  `json:"methods"`
	Resources map[string]resource `json:"resources"`
}

type method struct {
	ID         string             `json:"id"`
	HTTPMethod string             `json:"httpMethod"`
	Path       string             `json:"path"`
	FlatPath   string             `json:"flatPath"`
	Parameters map[string]*schema `json:"parameters"`
	Request    *schema            `json:"request"`
	Response   *schema            `json:"response"`

	segments []string
}

// schema describes a value in a body, or a parameter.
type schema struct {
	Ref                  string             `json:"$ref"`
	Type                 string             `json:"type"`
	Format               string             `json:"format"`
	Pattern              string             `json:"pattern"`
	Enum                 []string           `json:"enum"`
	Default              string             `json:"default"`
	Properties           map[string]*schema `json:"properties"`
	AdditionalProperties *schema            `json:"additionalProperties"`
	Items                *schema            `json:"items"`

	Location string `json:"location"`
	Required bool   `json:"required"`
	Repeated bool   `json:"repeated"`
}

type routeKey struct {
	verb     string
	segments int
}

var (
	moduleDir = sync.OnceValues(func() (string, error) {
		list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api")
		var stderr strings.Builder
		list.Stderr = &stderr
		out, err := list.Output()
		if err != nil {
			return "", fmt.Errorf("finding the module google.golang.org/api: %w: %s", err, &stderr)
		}
		dir := strings.TrimSpace(string(out))
		if dir == "" {
			return "", errors.New("the module google.golang.org/api is missing; run go mod download")
		}
		return dir, nil
	})
	computeAPI   = sync.OnceValues(func() (*document, error) { return load("compute/v1/compute-api.json") })
	containerAPI = sync.OnceValues(func() (*document, error) { return load("container/v1/container-api.json") })
)

// apiFor picks the API that a URL path belongs to, and returns the path as
// that API's document spells it.
func apiFor(urlPath string) (load func() (*document, error), path string, ok bool) {
	switch {
	case strings.HasPrefix(urlPath, "/compute/"):
		return computeAPI, urlPath[1:], true
	case strings.HasPrefix(urlPath, "/container/"):
		return containerAPI, strings.TrimPrefix(urlPath, "/container/"), true
	case strings.HasPrefix(urlPath, "/v1/"):
		return containerAPI, urlPath[1:], true
	}
	return nil, "", false
}

func load(file string) (*document, error) {
	dir, err := moduleDir()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return nil, err
	}
	doc := &document{routes: map[routeKey][]*method{}}
	if err := json.Unmarshal(data, doc); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	doc.index(doc.resource)
	return doc, nil
}

func (d *document) index(r resource) {
	for _, m := range r.Methods {
		if m.FlatPath == "" {
			m.FlatPath = m.Path
		}
		m.segments = strings.Split(d.ServicePath+m.FlatPath, "/")
		key := routeKey{m.HTTPMethod, len(m.segments)}
		d.routes[key] = append(d.routes[key], m)
	}
	for _, child := range r.Resources {
		d.index(child)
	}
}

// find returns the method whose path fits best, and the values of its variables.
func (d *document) find(verb, path string) (best *method, variables map[string]string) {
	segments := strings.Split(path, "/")
	for _, m := range d.routes[routeKey{verb, len(segments)}] {
		if v, ok := m.match(segments); ok && (best == nil || len(v) < len(variables)) {
			best, variables = m, v
		}
	}
	return best, variables
}

func (m *method) match(segments []string) (map[string]string, bool) {
	variables := map[string]string{}
	for i, want := range m.segments {
		if !strings.HasPrefix(want, "{") {
			if want != segments[i] {
				return nil, false
			}
			continue
		}
		name, customVerb, _ := strings.Cut(want[1:], "}")
		value, ok := strings.CutSuffix(segments[i], customVerb)
		// Only a project's id can hold a colon; elsewhere it starts a custom verb.
		if !ok || value == "" || (strings.Contains(value, ":") && !strings.HasPrefix(name, "project")) {
			return nil, false
		}
		variables[name] = value
	}
	return variables, true
}

var patterns sync.Map // from a pattern's text to its *regexp.Regexp

// matches reports whether the whole value matches the pattern. A pattern that Go cannot compile matches every value.
func matches(pattern, value string) bool {
	compiled, ok := patterns.Load(pattern)
	if !ok {
		re, _ := regexp.Compile("^(?:" + pattern + ")$")
		compiled, _ = patterns.LoadOrStore(pattern, re)
	}
	re := compiled.(*regexp.Regexp)
	return re == nil || re.MatchString(value)
}
