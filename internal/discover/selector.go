// Package discover finds the groups that cluster-autoscaler's --node-group-auto-discovery flags describe. A group matches if it
// meets all the conditions of any one flag. This package does no I/O; package inventory lists the groups.
package discover

import (
	"errors"
	"fmt"
	"strings"
)

// Kind is the kind of group that a selector is for, spelt as its prefix.
type Kind string

// The kinds of selector.
const (
	ASG Kind = "asg"
	MIG Kind = "mig"
)

// The forms of a selector, for messages and help.
const (
	ASGForm = "asg:tag=KEY[=VALUE][,KEY[=VALUE]]..."
	MIGForm = "mig:namePrefix=PREFIX,min=N,max=M"
)

// Query is every selector of a run, in the order given.
type Query struct {
	Kind      Kind
	selectors []selector
}

// selector is one flag's value. Only the rule of its kind is set.
type selector struct {
	text string
	kind Kind
	tags tagRule
	name nameRule
	// slips describe likely mistakes that cluster-autoscaler's parser accepts. They become warnings.
	slips []string
}

// Parse reads the values of --node-group-auto-discovery as cluster-autoscaler
// does, and reports every bad one.
func Parse(specs []string) (Query, error) {
	if len(specs) == 0 {
		return Query{}, fmt.Errorf("no selector; give --node-group-auto-discovery %s or %s", ASGForm, MIGForm)
	}
	var (
		query Query
		errs  []error
	)
	for _, spec := range specs {
		s, err := parseSelector(spec)
		switch {
		case err != nil:
			errs = append(errs, fmt.Errorf("selector %q: %w", spec, err))
		case query.Kind != "" && query.Kind != s.kind:
			errs = append(errs, fmt.Errorf("selector %q: an autoscaler serves one cloud, so %s: cannot follow %s:; run discover once for each", spec, s.kind, query.Kind))
		default:
			query.Kind, query.selectors = s.kind, append(query.selectors, s)
		}
	}
	return query, errors.Join(errs...)
}

func parseSelector(spec string) (s selector, err error) {
	kind, rest, _ := strings.Cut(spec, ":")
	s = selector{text: spec, kind: Kind(kind)}
	switch s.kind {
	case ASG:
		s.tags, s.slips, err = parseTagRule(rest)
	case MIG:
		s.name, s.slips, err = parseNameRule(rest)
	default:
		err = fmt.Errorf("want %s or %s", ASGForm, MIGForm)
	}
	return s, err
}

func (s selector) matches(g Group) bool {
	if s.kind == MIG {
		return s.name.matches(g.Name)
	}
	return s.tags.matches(g.Tags)
}

func repeatedKey(key string) string {
	return fmt.Sprintf("the key %q is repeated, and only the last one counts", key)
}
