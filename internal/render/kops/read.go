package kops

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/suggest"
)

// Unknown is a key that an InstanceGroup does not have.
type Unknown struct {
	At   fleet.Source
	Path string
	// Hint is a suffix for an error message, such as `; did you mean "key"?`. It may be empty.
	Hint string
}

// ReadSpec reads a manifest's spec as kops does, and converts it to v1alpha2. Keys that kops would ignore are returned separately.
func ReadSpec(at fleet.Source, version string, r *fleet.Report) (*doc.Node, []Unknown) {
	in, form := reader{report: r}, specV2
	if version == "v1alpha3" {
		form = specV3
	}
	spec := in.value(at, form, "spec")
	if spec == nil {
		return doc.Obj(nil), nil
	}
	switch version {
	case "v1alpha1": // v1alpha1 calls the subnets "zones"
		move(spec, "zones", spec, "subnets")
	case "v1alpha3":
		downgrade(spec)
	}
	return spec, in.unknown
}

// readPatch reads a group's kops.raw. kops would drop a misspelt key silently, so it is an error here.
func readPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	if !g.Source.Has("kops", "raw") {
		return nil
	}
	in := reader{report: r, patch: true}
	patch := in.value(g.Source.At("kops", "raw"), specV2, "kops.raw")
	for _, key := range in.unknown {
		r.Errorf(key.At.Key(), "%s is not a field of an InstanceGroup's spec%s", key.Path, key.Hint)
	}
	return patch
}

type reader struct {
	report *fleet.Report
	// patch means that the input is a merge patch. Its nulls remove keys, so they are kept.
	patch   bool
	unknown []Unknown
}

// value reads a value of shape s. If the value has another shape, it reports an error and returns nil. A null stands for the
// zero value, as in encoding/json.
func (in *reader) value(at fleet.Source, s *shape, path string) *doc.Node {
	null, scalar := !at.Has(), !at.IsMap() && !at.IsList()
	switch s.kind {
	case kindObject, kindMap:
		if at.IsMap() || null {
			return in.entries(at, s, path)
		}
	case kindList:
		if at.IsList() || null {
			list := doc.Of()
			for i, item := range at.Items() {
				list.Items = append(list.Items, in.value(item, s.item, path+"["+strconv.Itoa(i)+"]"))
			}
			return list
		}
	case kindFlag:
		if value, ok := at.Bool(); ok {
			return doc.Bool(value)
		}
	case kindInt32:
		if value, ok := at.Int(32); ok {
			return number(value)
		}
	case kindInt64:
		if value, ok := at.Int(64); ok {
			return number(value)
		}
	case kindText, kindCountOrText:
		if value, ok := at.Int(64); ok && s.kind == kindCountOrText && !at.IsString() {
			return number(value)
		}
		if scalar {
			return &doc.Node{Kind: doc.String, Text: at.Text()}
		}
	}
	in.report.Errorf(at, "%s must be %s", path, s.kind)
	return nil
}

func (in *reader) entries(at fleet.Source, s *shape, path string) *doc.Node {
	out := doc.Obj(nil)
	for key, entry := range at.Entries() {
		field, inner := s.item, path+"."+suggest.Clip(key)
		if s.kind == kindObject {
			field = s.fields[key]
		}
		switch {
		case field == nil:
			in.unknown = append(in.unknown, Unknown{At: entry, Path: inner, Hint: hint(key, s)})
		case !entry.Has() && in.patch:
			out.Set(doc.Absent(), key)
		case entry.Has() || s.kind == kindMap:
			out.Set(in.value(entry, field, inner), key)
		}
	}
	return out
}

func hint(key string, s *shape) string {
	if key == "rootVolume" && s == specV2 {
		return "; v1alpha2 has rootVolumeSize, rootVolumeType and the like"
	}
	return suggest.Hint(key, slices.Sorted(maps.Keys(s.fields)))
}

// number is like doc.Int, but also writes a 0.
func number[T int | int64](n T) *doc.Node {
	return &doc.Node{Kind: doc.Literal, Text: strconv.FormatInt(int64(n), 10)}
}

func move(from *doc.Node, name string, to *doc.Node, newName string) {
	if value := from.Get(name); value != nil {
		from.Remove(name)
		to.Set(value, newName)
	}
}

// downgrade converts a v1alpha3 spec to v1alpha2 in place.
func downgrade(spec *doc.Node) {
	move(spec, "associatePublicIP", spec, "associatePublicIp")
	volume, kubelet := spec.Get("rootVolume"), spec.Get("kubelet")
	for _, name := range volume.Names() {
		move(volume, name, spec, "rootVolume"+strings.ToUpper(name[:1])+name[1:])
	}
	spec.Remove("rootVolume")
	move(kubelet, "authenticationTokenWebhookCacheTTL", kubelet, "authenticationTokenWebhookCacheTtl")
	for _, balancer := range spec.Get("externalLoadBalancers").Elements() {
		move(balancer, "targetGroupARN", balancer, "targetGroupArn")
	}
	roles := []*doc.Node{spec.Get("role")}
	for _, item := range slices.Concat(spec.Get("hooks").Elements(), spec.Get("fileAssets").Elements()) {
		if enabled := item.Get("enabled"); enabled != nil {
			item.Set(doc.Bool(enabled.Text == "false"), "disabled")
			item.Remove("enabled")
		}
		roles = append(roles, item.Get("roles").Elements()...)
	}
	for _, role := range roles {
		if role.String() == "ControlPlane" {
			role.Text = "Master"
		}
	}
}
