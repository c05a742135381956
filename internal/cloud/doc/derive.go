package doc

import (
	"maps"
	"slices"
	"strconv"
)

// Derive is Overlay for a live document that was derived from origin, which may be nil.
// A claimed path that has left the file gets the origin's value back. A path that ends up with the origin's value is not claimed.
func Derive(live, wanted, origin *Node, claimed Claims, rules Rules) Result {
	result := Overlay(live, restore("", wanted, origin, claimed.Has), claimed, rules)
	if origin == nil {
		return result
	}
	differs := pathsOf(Diff(origin, result.Merged, rules))
	for path := range pathsOf(Diff(nil, origin, Rules{})) {
		if !differs[path] {
			delete(result.Claims, claimOf(path))
		}
	}
	return result
}

// restore returns wanted plus the origin's values at the claimed paths that wanted does not set. It does not modify its arguments.
func restore(path string, wanted, origin *Node, isClaimed func(path string) bool) *Node {
	if isClaimed(path + " null") {
		isClaimed = func(string) bool { return true }
	}
	switch {
	case origin.isValue() && wanted == nil && isClaimed(path):
		return origin.Clone()
	case origin == nil, origin.isValue(), wanted != nil && wanted.Kind != origin.Kind:
		return wanted
	}
	out := &Node{Kind: origin.Kind, Fields: Fields{}}
	if wanted != nil {
		maps.Copy(out.Fields, wanted.Fields)
		out.Items = slices.Clone(wanted.Items)
	}
	for name, field := range origin.Fields {
		out.Set(restore(join(path, name), wanted.Get(name), field, isClaimed), name)
	}
	for i, item := range origin.Items {
		index := strconv.Itoa(i)
		if restored := restore(path+"["+index+"]", wanted.Get(index), item, isClaimed); restored != nil {
			for len(out.Items) <= i {
				out.Items = append(out.Items, Obj(nil)) // items are matched by position
			}
			out.Items[i] = restored
		}
	}
	if wanted == nil && len(out.Fields)+len(out.Items) == 0 {
		return nil
	}
	return out
}

func pathsOf(differences []Difference) map[string]bool {
	paths := map[string]bool{}
	for _, d := range differences {
		paths[d.Path] = true
	}
	return paths
}

// Diff returns every value in which two documents differ.
func Diff(from, to *Node, rules Rules) []Difference {
	everything := Overlay(nil, from, nil, Rules{}).Claims
	return Overlay(from, to, everything, rules).Differences
}

// Withdrawn returns the paths of the values that Overlay removes because they have left the file.
func Withdrawn(live, wanted *Node, claimed Claims, rules Rules) (paths []string) {
	asked := pathsOf(Overlay(live, wanted, nil, rules).Differences)
	for _, d := range Overlay(live, wanted, claimed, rules).Differences {
		if !asked[d.Path] {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

// Unlike returns the differences from other to merged, but only at the paths where other also differs from base.
func Unlike(other, base, merged *Node, rules Rules) []Difference {
	unlike := pathsOf(Diff(other, base, rules))
	return slices.DeleteFunc(Diff(other, merged, rules), func(d Difference) bool { return !unlike[d.Path] })
}
