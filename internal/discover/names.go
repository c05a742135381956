package discover

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// nameRule matches MIGs by name. It also supplies their bounds, since a MIG has no min and max of its own.
type nameRule struct {
	pattern *regexp.Regexp
	bounds  Bounds
}

// parseNameRule reads what follows "mig:".
func parseNameRule(text string) (rule nameRule, slips []string, err error) {
	if strings.Contains(text, ":") {
		return rule, nil, errors.New("only one colon is allowed; want " + MIGForm)
	}
	var prefix string
	seen := map[string]bool{}
	for item := range strings.SplitSeq(text, ",") {
		if strings.Count(item, "=") != 1 {
			return rule, nil, fmt.Errorf("%q is not KEY=VALUE; want %s", item, MIGForm)
		}
		key, value, _ := strings.Cut(item, "=")
		switch key {
		case "namePrefix":
			prefix = value
			rule.pattern, err = compilePrefix(value)
		case "min":
			rule.bounds.Min, err = parseBound(key, value)
		case "max":
			rule.bounds.Max, err = parseBound(key, value)
		default:
			err = fmt.Errorf("unknown key %q; want %s", key, MIGForm)
		}
		if err != nil {
			return rule, nil, err
		}
		if seen[key] {
			slips = append(slips, repeatedKey(key))
		}
		seen[key] = true
	}
	if prefix == "" {
		return rule, nil, errors.New("namePrefix is missing or empty; want " + MIGForm)
	}
	if strings.ContainsFunc(prefix, unicode.IsSpace) {
		slips = append(slips, fmt.Sprintf("the spaces in %q are part of the prefix, and no name has any", prefix))
	}
	return rule, slips, rule.bounds.check()
}

// compilePrefix leaves the prefix unescaped, as cluster-autoscaler does.
func compilePrefix(prefix string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile("^" + prefix + ".+")
	if err != nil {
		return nil, fmt.Errorf("namePrefix is read as a regular expression: %w", err)
	}
	pattern.Longest()
	return pattern, nil
}

func parseBound(key, value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is not a whole number", key, value)
	}
	return n, nil
}

func (b Bounds) check() error {
	switch {
	case b.Max < 1:
		return errors.New("max must be given, and be at least 1")
	case b.Min < 0:
		return errors.New("min cannot be negative")
	case b.Min > b.Max:
		return fmt.Errorf("min %d is above max %d", b.Min, b.Max)
	}
	return nil
}

// matches reports whether the pattern matches the whole name, as Compute's "name eq" filter requires.
func (r nameRule) matches(name string) bool { return r.pattern.FindString(name) == name }
