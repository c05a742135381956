package fleet

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// fieldTable describes a struct's keys, as its tags declare them. The decoder and the JSON Schema read the same
// tags, so they cannot disagree.
type fieldTable struct {
	names    []string
	required []string
	byName   map[string]field
}

type field struct {
	index       []int
	min, max    float64
	minExcluded bool
}

func (d *decoder) table(t reflect.Type) *fieldTable {
	if table := d.tables[t]; table != nil {
		return table
	}
	table := &fieldTable{byName: map[string]field{}}
	for _, declared := range reflect.VisibleFields(t) {
		name := declared.Tag.Get("json")
		if name == "" || name == "-" {
			continue
		}
		f := field{index: declared.Index, max: math.Inf(1)}
		for rule := range strings.SplitSeq(declared.Tag.Get("jsonschema"), ",") {
			keyword, argument, _ := strings.Cut(rule, "=")
			limit, _ := strconv.ParseFloat(argument, 64) // used only after a keyword that takes a number
			switch keyword {
			case "required":
				table.required = append(table.required, name)
			case "minimum":
				f.min = limit
			case "exclusiveMinimum":
				f.min, f.minExcluded = limit, true
			case "maximum":
				f.max = limit
			}
		}
		table.names = append(table.names, name)
		table.byName[name] = f
	}
	d.tables[t] = table
	return table
}

func (f field) describeRange() string {
	text := fmt.Sprintf("at least %v", f.min)
	if f.minExcluded {
		text = fmt.Sprintf("above %v", f.min)
	}
	if !math.IsInf(f.max, 1) {
		text += fmt.Sprintf(" and at most %v", f.max)
	}
	return text
}
