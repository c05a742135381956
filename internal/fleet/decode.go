package fleet

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/suggest"
)

// decoder fills the file's types from a resolved YAML tree. Unlike the YAML library's decoder, it continues after an error, and
// words each error for the user.
type decoder struct {
	report *Report
	tables map[reflect.Type]*fieldTable
}

// selfDecoder is a type with more than one form in the file.
type selfDecoder interface{ decode(d *decoder, at Source) }

// enum is a string type with a closed set of values.
type enum interface{ choices() []string }

func (d *decoder) value(at Source, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch typed := v.Addr().Interface().(type) {
	case selfDecoder:
		typed.decode(d, at)
		return
	case enum:
		v.SetString(d.choice(at, at.name, at.node.Value, typed.choices()))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		d.fields(at, v)
	case reflect.Slice:
		d.list(at, v)
	case reflect.Map:
		d.entries(at, v)
	case reflect.String:
		v.SetString(d.text(at))
	case reflect.Bool:
		v.SetBool(d.boolean(at, "true or false"))
	case reflect.Int:
		v.SetInt(int64(d.integer(at)))
	case reflect.Float64:
		v.SetFloat(d.number(at))
	default:
		panic("fleet: no decoder for " + v.Type().String())
	}
}

func (d *decoder) fields(at Source, v reflect.Value) {
	if at.node.Kind != yaml.MappingNode {
		d.mismatch(at, "a map")
		return
	}
	table := d.table(v.Type())
	for i := 0; i < len(at.node.Content); i += 2 {
		entry := at.entry(i)
		field, known := table.byName[entry.name]
		if !known {
			if field, known = d.unknownKey(at, entry, table); !known {
				continue
			}
		}
		if !isNull(entry.node) {
			target := v.FieldByIndex(field.index)
			d.value(entry, target)
			d.checkRange(entry, field, reflect.Indirect(target))
		}
	}
	for _, name := range table.required {
		if !at.Has(name) {
			d.missingKey(at, name)
		}
	}
}

// unknownKey reports an unknown key. If the key looks like a typo, unknownKey returns the field that was meant, so that the typo does not
// also cause a "missing key" error.
func (d *decoder) unknownKey(parent, entry Source, table *fieldTable) (field, bool) {
	nearest, near := suggest.Nearest(entry.name, table.names)
	message := fmt.Sprintf("unknown key %q; ", suggest.Clip(entry.name))
	if !near {
		fault := entry.Key().diagnostic(Error, message+"the keys here are "+strings.Join(table.names, ", "))
		// The key may be a line of boot data that has lost its indent, so do not print what may be a secret.
		if fault.keyOnly = entry.file.followsSecret(fault.Line); fault.keyOnly && strings.ContainsAny(entry.name, " =:/") {
			fault.Message, fault.quiet = "unknown key; if this line belongs to the text above it, indent it like that text", true
		}
		d.report.addUnreadable(fault)
		return field{}, false
	}
	d.report.unreadable(entry.Key(), message+fmt.Sprintf("did you mean %q?", nearest))
	if keyIndex(parent.node, nearest) >= 0 {
		return field{}, false
	}
	entry.key.Value = nearest
	return table.byName[nearest], true
}

func (d *decoder) checkRange(at Source, f field, v reflect.Value) {
	var n float64
	switch {
	case v.CanInt():
		n = float64(v.Int())
	case v.CanFloat():
		n = v.Float()
	default:
		return
	}
	if n < f.min || n > f.max || (n == f.min && f.minExcluded) {
		d.report.unreadable(at, at.name+" must be "+f.describeRange())
	}
}

func (d *decoder) list(at Source, v reflect.Value) {
	if at.node.Kind != yaml.SequenceNode {
		d.mismatch(at, "a list, such as [a, b]")
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(at.node.Content), len(at.node.Content)))
	for i := range at.node.Content {
		item := at.Index(i)
		if isNull(item.node) {
			d.report.unreadable(item, item.name+" is empty")
		}
		d.value(item, v.Index(i))
	}
}

func (d *decoder) entries(at Source, v reflect.Value) {
	if at.node.Kind != yaml.MappingNode {
		d.mismatch(at, "a map")
		return
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(at.node.Content)/2))
	for i := 0; i < len(at.node.Content); i += 2 {
		entry := at.entry(i)
		value := reflect.New(v.Type().Elem()).Elem()
		if !isNull(entry.node) {
			d.value(entry, value)
		} else if entry.node.Anchor != "" {
			d.mismatch(entry, "quoted if it starts with &")
		}
		v.SetMapIndex(reflect.ValueOf(entry.name), value)
	}
}

// byZone reads a map whose keys are zones, and lower-cases the keys.
func (d *decoder) byZone(at Source) map[string]string {
	var typed map[string]string
	d.entries(at, reflect.ValueOf(&typed).Elem())
	values := make(map[string]string, len(typed))
	for key, entry := range at.Entries() {
		zone := key
		lower(&zone)
		if _, repeated := values[zone]; repeated {
			d.report.Errorf(entry.Key(), "zone %s is repeated", suggest.Clip(zone))
		}
		values[zone] = typed[key]
	}
	return values
}

// text takes any scalar as it was typed: 1.10 and no stay "1.10" and "no".
func (d *decoder) text(at Source) string {
	if at.node.Kind != yaml.ScalarNode {
		d.mismatch(at, "text")
	}
	return at.node.Value
}

func (d *decoder) boolean(at Source, expected string) bool {
	switch strings.ToLower(at.node.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		d.mismatch(at, expected)
	}
	return false
}

// toggle reads a value that is a boolean, or a map that means true.
func (d *decoder) toggle(at Source, v reflect.Value) bool {
	if at.node.Kind == yaml.MappingNode {
		d.fields(at, v)
		return true
	}
	return d.boolean(at, "true, false or a map")
}

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9]`)

func (d *decoder) number(at Source) float64 {
	if leadingZero.MatchString(at.node.Value) {
		d.report.unreadable(at, at.name+" has a leading zero, which some YAML readers take for octal; remove it")
		return 0
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(at.node.Value), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		d.mismatch(at, "a plain number")
		return 0
	}
	return n
}

// integer reads a count. No field of the file is ever negative.
func (d *decoder) integer(at Source) int {
	n := d.number(at)
	if n != math.Trunc(n) || n < 0 || n > math.MaxInt32 {
		d.mismatch(at, fmt.Sprintf("a whole number from 0 to %d", math.MaxInt32))
		return 0
	}
	return int(n)
}

func (d *decoder) choice(at Source, name, given string, choices []string) string {
	for _, c := range choices {
		if suggest.Fold(c) == suggest.Fold(given) {
			return c
		}
	}
	d.report.unreadable(at, name+" must be one of "+strings.Join(choices, ", ")+suggest.Hint(given, choices))
	return ""
}

// mismatch reports a value of the wrong form. It does not quote the value, which may be a secret.
func (d *decoder) mismatch(at Source, want string) {
	d.report.unreadable(at, at.name+" must be "+want)
}
