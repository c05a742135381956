package aws

import (
	"regexp"
	"slices"
	"strings"
)

// tags are the tags of one resource, by key.
type tags map[string]string

const (
	maxTags        = 50
	reservedPrefix = "aws:"
)

// tagFault says what is wrong with a tag that a client wants to write, or "".
func tagFault(key, value string) string {
	switch {
	case key == "" || len([]rune(key)) > 128:
		return "Tag key '" + key + "' must have between 1 and 128 characters."
	case len([]rune(value)) > 256:
		return "The value of tag '" + key + "' must have at most 256 characters."
	case strings.HasPrefix(key, reservedPrefix):
		return "Tag keys starting with 'aws:' are reserved for internal use."
	}
	return ""
}

// overfullWith reports whether adding these tags would exceed maxTags. Reserved tags do not count.
func (t tags) overfullWith(added tags) bool {
	keys := sortedSet(append(sortedKeys(t), sortedKeys(added)...))
	return len(where(keys, func(key string) bool { return !strings.HasPrefix(key, reservedPrefix) })) > maxTags
}

// filterValues returns the values that a tag filter is matched against. The second result is false if filter is not a tag filter.
func (t tags) filterValues(filter string) ([]string, bool) {
	if key, ok := strings.CutPrefix(filter, "tag:"); ok {
		if value, has := t[key]; has {
			return []string{value}, true
		}
		return nil, true
	}
	switch filter {
	case "tag-key":
		return sortedKeys(t), true
	case "tag-value":
		return sortedValues(t), true
	}
	return nil, false
}

type ec2Filter struct {
	Name   string
	Values []string `query:"Value"`
}

// filterFields are the fields of a resource that EC2 filters can name.
type filterFields[T any] map[string]func(T) string

// applyFilters keeps the items that match every filter. An item matches a filter if it matches any of the filter's values.
func applyFilters[T any](items []T, filters []ec2Filter, fields filterFields[T], tagsOf func(T) tags) ([]T, error) {
	for _, filter := range filters {
		field := fields[filter.Name]
		if _, onTags := tags(nil).filterValues(filter.Name); field == nil && (!onTags || tagsOf == nil) {
			return nil, invalidValue("The filter '%s' is invalid, or the sandbox does not serve it.", filter.Name)
		}
		pattern, err := wildcards(filter.Values)
		if err != nil || len(filter.Values) == 0 || len(filter.Values) > 200 {
			return nil, invalidValue("The filter '%s' must have between 1 and 200 valid values.", filter.Name)
		}
		items = where(items, func(item T) bool {
			if field != nil {
				return pattern.MatchString(field(item))
			}
			values, _ := tagsOf(item).filterValues(filter.Name)
			return slices.ContainsFunc(values, pattern.MatchString)
		})
	}
	return items, nil
}

var wildcardsToRegexp = strings.NewReplacer(`\*`, `.*`, `\?`, `.`)

func wildcards(values []string) (*regexp.Regexp, error) {
	patterns := convert(values, func(value string) string { return wildcardsToRegexp.Replace(regexp.QuoteMeta(value)) })
	return regexp.Compile(`^(?s:` + strings.Join(patterns, "|") + `)$`)
}
