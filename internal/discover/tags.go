package discover

import (
	"fmt"
	"strings"
)

// Tags are a group's tags, by key.
type Tags map[string]string

// tagRule matches a group that has all of the rule's tags. An empty value in the rule matches any value.
type tagRule Tags

// parseTagRule reads what follows "asg:". Nothing is trimmed or unescaped.
func parseTagRule(text string) (rule tagRule, slips []string, err error) {
	items, ok := strings.CutPrefix(text, "tag=")
	if !ok || items == "" {
		return nil, nil, fmt.Errorf("want %s", ASGForm)
	}
	rule = tagRule{}
	for item := range strings.SplitSeq(items, ",") {
		key, value, hasValue := strings.Cut(item, "=")
		_, repeated := rule[key]
		switch {
		case key == "":
			slips = append(slips, "a stray comma or equals sign asks for a tag with an empty key, which no group has")
		case hasValue && (key == "tag" || strings.HasSuffix(key, "asg:tag")):
			slips = append(slips, fmt.Sprintf("%q asks for a tag whose key is %q; write tag= once in each flag", item, key))
		case key != strings.TrimSpace(key) || value != strings.TrimSpace(value):
			slips = append(slips, fmt.Sprintf("the spaces in %q are part of the tag", item))
		case repeated:
			slips = append(slips, repeatedKey(key)+"; for either value, give a flag for each")
		}
		rule[key] = value
	}
	return rule, slips, nil
}

func (r tagRule) matches(tags Tags) bool {
	for key, want := range r {
		if got, ok := tags[key]; !ok || want != "" && got != want {
			return false
		}
	}
	return true
}
