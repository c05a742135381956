package fleet

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestMarshalIsMinimalAndKeepsComments(t *testing.T) {
	f := mustParse(t, header+`
defaults: {zones: [us-west1-b], role: node, layout: regional, tags: {team: "yes"}, gce: {gpus: {type: t4, count: 1}}}
groups:
  - {name: a, size: {min: 2, max: 2}, spot: {}, userData: "#!/bin/sh\necho é\n", rollout: {timeout: 3600s}}
  - {name: b, size: {min: 0, max: 3}, tags: {v: 1.10}, taints: [{key: k, effect: NoSchedule}], gce: {gpus: {count: 2}}}
`)
	got, err := Marshal(f, []Comment{
		{Text: "top\nkind: x"}, {Group: "b", Text: "on b"}, {Group: "b", Field: "size", Text: "a guess"},
		{Group: "a", Field: "image", Text: "unknown"}, {Group: "a", Field: "zones", Text: "both"}, {Group: "b", Field: "zones", Text: "both"},
	})
	const want = `# top kind: x
apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo, region: us-west1}
defaults:
  # both
  zones: [us-west1-b]
  tags:
    team: "yes"
groups:
  # image: unknown
  - name: a
    size: 2
    spot: true
    userData: |
      #!/bin/sh
      echo é
    rollout:
      timeout: 1h
    gce:
      gpus: {type: t4, count: 1}
  # on b
  - name: b
    # a guess
    size: {min: 0, max: 3}
    taints: ['k:NoSchedule']
    tags:
      v: "1.10"
    gce:
      gpus: {type: t4, count: 2}
`
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestMarshalRefusesBinaryText(t *testing.T) {
	f := mustParse(t, clean)
	f.Groups[0].UserData = new("\x1f\x8b")
	if _, err := Marshal(f, nil); err == nil || !strings.Contains(err.Error(), "web: userData is not UTF-8") {
		t.Error(err)
	}
}

var awkward = []string{
	"a", "b c", "", " ", "\n", "\n\n", "\t", "\r", "\r\n", "#", ": ", ":", "- ", "---", "...", "'", `"`, `\`, "${x}", "{{", "[", ",", "&a", "*a",
	"!t", "|", ">", "%", "@", "<<", "~", "null", "No", "true", "1.10", "010", "0x1f", "1e3", "2026-01-02", "é", "日本", "😀",
	"\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "=", "?", strings.Repeat("long ", 40),
}

// dice fills the file's types with values, from so few that groups share some.
type dice struct{ *rand.Rand }

func (d dice) text() string {
	var text string
	for range d.IntN(4) {
		text += awkward[d.IntN(len(awkward))]
	}
	return text
}

func (d dice) json(depth int) any {
	switch kind := d.IntN(6); {
	case depth == 0 || kind == 0 && depth < 3:
		return map[string]any{d.text(): d.json(depth + 1), "k": d.json(depth + 1)}
	case kind == 1 && depth < 3:
		return []any{d.json(depth + 1), d.text()}[:d.IntN(3)]
	}
	return []any{nil, true, 3, -1.5, d.text(), map[string]any{}}[d.IntN(6)]
}

// fill changes some of v, and what lies inside it.
func (d dice) fill(v reflect.Value) {
	switch typed := v.Addr().Interface().(type) {
	case *Raw:
		*typed, _ = json.Marshal(d.json(0))
		return
	case *Duration:
		typed.Duration = time.Duration(d.IntN(200)) * []time.Duration{time.Millisecond, time.Second, time.Minute}[d.IntN(3)]
		return
	case *Amount:
		typed.N = d.IntN(100)
		typed.Percent = typed.N > 0 && d.IntN(2) == 0 // 0% is read as 0
		return
	case enum:
		v.SetString(typed.choices()[d.IntN(len(typed.choices()))])
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		d.fill(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if tag := v.Type().Field(i).Tag; d.IntN(3) == 0 || tag.Get("json") == "-" || strings.Contains(tag.Get("jsonschema"), "required") {
				d.fill(v.Field(i))
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), d.IntN(3), 2))
		for i := range v.Len() {
			d.fill(v.Index(i))
		}
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		v.SetMapIndex(reflect.ValueOf(d.text()), reflect.ValueOf(d.text()))
	case reflect.String:
		v.SetString(d.text() + "x"[:d.IntN(2)])
	case reflect.Bool:
		v.SetBool(d.IntN(2) == 0)
	case reflect.Int:
		v.SetInt(int64(8 + d.IntN(2)))
	case reflect.Float64:
		v.SetFloat(1 - d.Float64())
	}
}

func TestMarshalThenLoadIsTheIdentity(t *testing.T) {
	rawMeaning := cmp.Transformer("json", func(r Raw) (meaning any) {
		_ = json.Unmarshal(r, &meaning) // nil stays nil
		return meaning
	})
	for seed := range uint64(400) {
		f := &Fleet{Name: "f", GCE: &GCEFleet{Project: "p", Region: "us-west1"}}
		var comments []Comment
		for i := range 1 + seed%3 {
			g, own := &Group{Name: fmt.Sprint("g", i), Fleet: f}, dice{rand.New(rand.NewPCG(seed, i+1))}
			dice{rand.New(rand.NewPCG(seed, 0))}.fill(reflect.ValueOf(&g.Settings).Elem())
			own.fill(reflect.ValueOf(&g.Settings).Elem())
			// Loading puts these in one form, or reads a file for them.
			g.Zones, g.MachineTypes, g.Disk.Type, g.UserDataFile = []string{"us-west1-b"}, nil, "", ""
			g.Role, g.Layout = []Role{Node, Bastion}[own.IntN(2)], []Layout{Regional, PerZone}[own.IntN(2)]
			if s := g.Spot; s != nil && !s.Enabled {
				*s = Spot{}
			} else if s != nil && s.Fallback != nil && !s.Fallback.Enabled {
				*s.Fallback = Fallback{}
			}
			if g.Autoscaler != nil {
				g.Autoscaler.OnlySchedules = false
			} else {
				g.Schedules = nil
			}
			g.AWS.SecurityGroups, g.AWS.TargetGroups, g.EKS.SecurityGroups = References([]string{own.text()}), []Reference{{Tags: Labels{"k": own.text()}}}, nil
			if s := g.Kops.Subnets; s != nil {
				*s = KopsSubnets{Names: append([]string{}, s.Names...)}
			}
			f.Groups = append(f.Groups, g)
			comments = append(comments, Comment{Group: g.Name, Field: []string{"", "size.min", "tags", "userData", "gce.raw.k"}[own.IntN(5)], Text: own.text()})
		}
		text, err := Marshal(f, comments)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		loaded, report := Parse("f.yaml", string(text))
		if len(loaded) != 1 {
			t.Fatalf("seed %d: %v\n%s", seed, report.Diagnostics(), text)
		}
		if diff := cmp.Diff(f.Groups, loaded[0].Groups, sameMeaning, rawMeaning, cmpopts.IgnoreFields(Group{}, "Adopt")); diff != "" {
			t.Fatalf("seed %d: %s\n%s", seed, diff, text)
		}
	}
}
