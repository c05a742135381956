package e2e

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/render/terraform"
)

// notImported says why import need not write a key that its sample has.
var notImported = map[string]string{
	"gce.userDataKey":         "under a key of the user's own, boot data is plain metadata",
	"eks.version":             "an upgrade made elsewhere must be no change",
	"eks.releaseVersion":      "likewise",
	"gke.version":             "likewise",
	"aws.securityGroups.tags": "a look-up comes back as the id that it has found",
	"aws.targetGroups.tags":   "likewise",
	"eks.securityGroups.tags": "likewise",
}

// refused is the key that validate takes only at its default.
const refused = "gke.shielded.vtpm"

// Each key under a group's gce, gke, aws or eks is followed through every place
// that must know of it, so that a new one cannot be forgotten in any.
func TestEveryKeyIsCarriedThrough(t *testing.T) {
	t.Parallel()
	for _, platform := range fourPlatforms {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			given := map[string]bool{}
			for _, text := range []string{terraformFleet(t, platform), readFile(t, "testdata/described/"+platform+".yaml")} {
				for key, isGiven := range followKeys(t, text, given) {
					given[key] = given[key] || isGiven
				}
			}
			for _, key := range slices.Sorted(maps.Keys(given)) {
				if !given[key] {
					t.Errorf("%s: give it a value other than its default in e2e/testdata/terraform/%s.yaml", key, platform)
				}
			}
		})
	}
}

// followKeys checks the keys that a sample gives and no earlier one has, and returns whether it gives each key.
func followKeys(t *testing.T, text string, earlier map[string]bool) map[string]bool {
	w := newWorld(t, quick)
	w.apply(text)
	w.wantEmptyPlan()
	sample := parseFleet(t, text)
	importArgs := slices.Concat([]string{"import"}, importFlags(sample), []string{"--name", sample.Name, "--include-secrets"})
	back := w.run(0, importArgs...).stdout.String()
	imported, keys, given := keysOf(parseFleet(t, back)), keysOf(sample), map[string]bool{}
	w.write(back)
	w.wantEmptyPlan()
	delete(keys, refused)
	module := renderModule(parseFleet(t, text))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if given[key] = len(keys[key]) > 0; !given[key] || earlier[key] {
			continue
		}
		without := parseFleet(t, text)
		for _, value := range keysOf(without)[key] {
			value.SetZero()
		}
		if renderModule(without) == module {
			t.Errorf("%s: render terraform drops it; the adapter must translate it, and internal/render/terraform write it or warn of it", key)
		}
		if _, excused := notImported[key]; len(imported[key]) == 0 && !excused {
			t.Errorf("%s: it does not come back from an apply and an import; the adapter must send it and its Describe take it, and the sandbox must keep it", key)
		}
	}
	return given
}

func parseFleet(t testing.TB, text string) *fleet.Fleet {
	t.Helper()
	fleets, report := fleet.Parse("drover.yaml", text)
	if report.Failed() {
		t.Fatalf("%v\n%s", report.Diagnostics(), text)
	}
	return fleets[0]
}

// renderModule includes the warnings, but not those that take a key which no form has for a part of raw.
func renderModule(f *fleet.Fleet) string {
	var report fleet.Report
	module := terraform.Render([]*fleet.Fleet{f}, &report)
	for _, d := range report.Diagnostics() {
		if !strings.HasPrefix(d.Message, "raw") {
			module += d.String()
		}
	}
	return module
}

// keysOf returns every key that the groups' platform block may have, with the values that are given.
func keysOf(f *fleet.Fleet) map[string][]reflect.Value {
	keys := map[string][]reflect.Value{}
	for _, g := range f.Groups {
		for name, block := range fieldsOf(reflect.ValueOf(g).Elem()) {
			if name == string(f.Platform()) {
				collectKeys(keys, name, block)
			}
		}
	}
	return keys
}

func collectKeys(keys map[string][]reflect.Value, key string, v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for name, field := range fieldsOf(v) {
			collectKeys(keys, key+"."+name, field)
		}
	case (kind == reflect.Pointer || kind == reflect.Slice) && v.Type().Elem().Kind() == reflect.Struct:
		collectKeys(keys, key, reflect.Zero(v.Type().Elem()))
		if kind == reflect.Slice {
			for _, item := range v.Seq2() {
				collectKeys(keys, key, item)
			}
		} else if !v.IsNil() {
			collectKeys(keys, key, v.Elem())
		}
	case !v.IsZero():
		keys[key] = append(keys[key], v)
	case keys[key] == nil:
		keys[key] = []reflect.Value{}
	}
}

func fieldsOf(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for _, field := range reflect.VisibleFields(v.Type()) {
			if name := field.Tag.Get("json"); name != "" && !yield(name, v.FieldByIndex(field.Index)) {
				return
			}
		}
	}
}
