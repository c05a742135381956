package fleet

import (
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// A gap is something that plan needs and an imported file may lack. It is an error unless the command tolerates gaps, so code that writes
// to a cloud never sees one.

// Gapf adds a gap that only an edit of the file can close.
func (r *Report) Gapf(at Source, format string, args ...any) {
	r.addForPlan(at.diagnostic(Error, fmt.Sprintf(format, args...)), false)
}

// Openf adds a gap that is one missing value. Unlike a Gapf gap, it does not stop `drover render terraform`.
func (r *Report) Openf(at Source, format string, args ...any) {
	r.addForPlan(at.diagnostic(Error, fmt.Sprintf(format, args...)), true)
}

func (r *Report) addForPlan(d Diagnostic, open bool) {
	d.forPlan, d.open = true, open
	r.add(d)
}

// Lacksf reports a key that has no value. If the key is present but blank, that is a gap. If the key is absent, it is an error, reported
// at the position otherwise.
func (r *Report) Lacksf(owner Source, key string, otherwise Source, format string, args ...any) {
	if owner.Blank(key) {
		r.Openf(owner.At(key), format+"; fill it in before plan", args...)
	} else {
		r.Errorf(otherwise, format, args...)
	}
}

// Needsf warns of a missing value that plan needs only to make a new unit.
func (r *Report) Needsf(at Source, format string, args ...any) {
	r.addForPlan(at.diagnostic(Warning, fmt.Sprintf(format, args...)), true)
}

// BootWarnf adds a warning about how machines will boot. ForgetPlan drops it, since it does not apply when kops boots them.
func (r *Report) BootWarnf(at Source, format string, args ...any) {
	r.addForPlan(at.diagnostic(Warning, fmt.Sprintf(format, args...)), false)
}

// TolerateGaps turns the gaps into warnings.
func (r *Report) TolerateGaps() {
	for i, d := range r.list {
		if d.forPlan && d.Severity == Error {
			r.list[i].Severity = Warning
			r.errors--
		}
	}
}

// ForgetPlan drops the gaps, and the warnings that matter only to plan.
func (r *Report) ForgetPlan() { r.forget(func(d Diagnostic) bool { return d.forPlan }) }

// ForgetOpenValues drops the diagnostics about missing values. It is for `drover render terraform`, whose module asks for them itself.
func (r *Report) ForgetOpenValues() { r.forget(func(d Diagnostic) bool { return d.open }) }

func (r *Report) forget(drop func(Diagnostic) bool) {
	r.list = slices.DeleteFunc(r.list, func(d Diagnostic) bool {
		if drop(d) && d.Severity == Error {
			r.errors--
		}
		return drop(d)
	})
}

// Blank reports whether this map has the key, but no value for it.
func (s Source) Blank(key string) bool { return keyIndex(s.node, key) >= 0 && !s.Has(key) }

// missingKey reports a required key that has no value. Only project and region may be left blank, as gaps.
func (d *decoder) missingKey(owner Source, key string) {
	if key == "project" || key == "region" {
		d.report.Lacksf(owner, key, owner.At(key), "%s needs %q", owner.name, key)
	} else {
		d.report.Errorf(owner.At(key), "%s needs %q", owner.name, key)
	}
}

func (g Group) encode() *yaml.Node    { return encodeWithBlanks(reflect.ValueOf(g), g.Blanks...) }
func (f AWSFleet) encode() *yaml.Node { return encodeWithBlanks(reflect.ValueOf(f), "region") }
func (f EKSFleet) encode() *yaml.Node { return encodeWithBlanks(reflect.ValueOf(f), "region") }
func (f GCEFleet) encode() *yaml.Node {
	return encodeWithBlanks(reflect.ValueOf(f), "project", "region")
}

// encodeWithBlanks encodes a struct, and writes null for each of the given keys that has no value.
func encodeWithBlanks(v reflect.Value, keys ...string) *yaml.Node {
	n := encodeFields(v)
	for _, key := range keys {
		if keyIndex(n, key) < 0 {
			n.Content = append(n.Content, keyNode(key), bareNode("null"))
		}
	}
	return n
}
