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

// Name returns a valid fleet or group name that is as near as can be to a foreign one.
func Name(foreign string) string {
	name := groupName(foreign)
	if name[0] <= '9' {
		name = layout.Fit("g-"+name, maxName)
	}
	return name
}

// groupName may start with a digit.
func groupName(foreign string) string {
	return layout.Fit(cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(foreign), "-"), "-"), "group"), maxName)
}

// Names returns a distinct valid name for each foreign one. A name that is
// valid as it stands is never given to another.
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
	// tried keeps thousands of namesakes from each counting up from 2.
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

// BaseName returns a unit's name without the mention of its zone: "web" for
// web-us-east-1a, web-1a, web-a and us-east-1a-web. A name with none stays as it is.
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
