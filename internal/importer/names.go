package importer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/layout"
)

const maxName = 63

var notInName = regexp.MustCompile(`[^-a-z0-9]+`)

// Name returns the valid fleet or group name that is closest to a name from another tool or a cloud.
func Name(foreign string) string {
	name := groupName(foreign)
	if name[0] <= '9' {
		name = layout.Fit("g-"+name, maxName)
	}
	return name
}

// groupName is like Name, but allows a leading digit.
func groupName(foreign string) string {
	return layout.Fit(cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(foreign), "-"), "-"), "group"), maxName)
}

// Names returns a distinct valid name for each foreign name. A name that is already valid is reserved for its first occurrence.
func Names(foreign []string) []string { return distinctNames(foreign, Name) }

// GroupNames is Names for groups, which may start with a digit.
func GroupNames(foreign []string) []string { return distinctNames(foreign, groupName) }

func distinctNames(foreign []string, valid func(string) string) []string {
	names, taken := make([]string, len(foreign)), map[string]bool{}
	for i, name := range foreign {
		if valid(name) == name && !taken[name] {
			names[i], taken[name] = name, true
		}
	}
	// tried holds the last suffix used for each name, so that thousands of duplicates do not each count up from 2.
	tried := map[string]int{}
	for i, name := range foreign {
		if names[i] != "" {
			continue
		}
		candidate := valid(name)
		for taken[candidate] {
			tried[name]++
			candidate = valid(name + "-" + strconv.Itoa(tried[name]+1))
		}
		names[i], taken[candidate] = candidate, true
	}
	return names
}

// BaseName returns a unit's name without its zone: "web" for web-us-east-1a, web-1a, web-a and us-east-1a-web. A name that does
// not mention the zone is returned unchanged.
func BaseName(name, zone string) string {
	last := zone[strings.LastIndex(zone, "-")+1:]
	for _, mention := range []string{zone, strings.ReplaceAll(zone, "-", ""), last, strings.TrimLeft(last, "0123456789")} {
		word := regexp.MustCompile(`(?i)^(.*)[-_. ]` + regexp.QuoteMeta(mention) + `([-_. ].*|)$|^` + regexp.QuoteMeta(mention) + `[-_. ](.+)$`)
		if parts := word.FindStringSubmatch(name); parts != nil && mention != "" {
			return cmp.Or(parts[1]+parts[2]+parts[3], name)
		}
	}
	return name
}
