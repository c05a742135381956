package doc

import (
	"slices"
	"strconv"
)

// Difference is one value that Overlay changed. "" stands for an absent value.
type Difference struct {
	// Path is such as disks[0].initializeParams.diskType.
	Path     string
	From, To string
}

// Result is a live document with the wanted one laid over it.
type Result struct {
	Merged      *Node
	Differences []Difference
	// Claims are to be stored with Merged.
	Claims Claims
}

// Rules say how a cloud spells what it returns.
type Rules struct {
	// Same, if set, reports whether two spellings at a path mean one value.
	Same func(path, live, wanted string) bool
	// OmitsZeros means that an absent number or boolean is 0 or false.
	// Otherwise an absent value means the cloud's default, unless the claims show that drover sent a zero there.
	OmitsZeros bool
}

// Overlay sets every wanted value in a copy of live. It removes the values that are null in wanted, and those that are claimed
// but no longer wanted. Lists of objects are matched by position. A list of scalars is one value.
func Overlay(live, wanted *Node, claimed Claims, rules Rules) Result {
	o := overlay{claimed: claimed, Rules: rules, Result: Result{Claims: Claims{}}}
	if o.Merged = o.merge("", live, wanted, live != nil); o.Merged == nil {
		o.Merged = Obj(nil)
	}
	return o.Result
}

type overlay struct {
	Result
	claimed Claims
	Rules
}

// merge returns the merged value at a path, or nil if there is none. parentLive means that the enclosing value exists in live.
func (o *overlay) merge(path string, live, wanted *Node, parentLive bool) *Node {
	switch {
	case wanted != nil && wanted.Kind == Null:
		return o.forbid(path, live)
	case wanted.isValue():
		return o.set(path, live, wanted, parentLive)
	case wanted == nil && live.isValue():
		if o.claimed.Has(path) {
			o.note(path, live.show(), "")
			return nil
		}
		return live.Clone()
	case wanted != nil && wanted.Kind == List, wanted == nil && live != nil && live.Kind == List:
		return o.mergeList(path, live, wanted)
	}
	out := Obj(nil)
	names := wanted.appendNames(live.appendNames(make([]string, 0, 16)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		out.Set(o.merge(join(path, name), live.Get(name), wanted.Get(name), live != nil), name)
	}
	if len(out.Fields) == 0 && len(names) > 0 {
		return nil
	}
	return out
}

// forbid removes a value that is null in wanted.
// If the claims show that drover has already sent that null, any live value is the cloud's own default, and stays.
func (o *overlay) forbid(path string, live *Node) *Node {
	o.Claims.Add(path + " null")
	if o.claimed.Has(path + " null") {
		return live.Clone()
	}
	o.noteRemoval(path, live)
	return nil
}

func (o *overlay) set(path string, live, wanted *Node, parentLive bool) *Node {
	o.Claims.Add(path)
	switch {
	case live == nil && wanted.isZero() && (o.claimed.Has(path) || o.OmitsZeros && parentLive && wanted.Kind != String):
		// Clouds leave zero values out of what they return.
	case live == nil:
		o.note(path, "", wanted.show())
	case !live.isValue():
		o.noteRemoval(path, live)
	case live.hasValueOf(wanted), o.Same != nil && o.Same(path, live.String(), wanted.String()):
		return live.Clone()
	default:
		o.note(path, live.show(), wanted.show())
	}
	return wanted.Clone()
}

func (o *overlay) mergeList(path string, live, wanted *Node) *Node {
	out := Of()
	for i := range max(len(live.Elements()), len(wanted.Elements())) {
		index := strconv.Itoa(i)
		at, liveItem, wantedItem := path+"["+index+"]", live.Get(index), wanted.Get(index)
		// An item is claimed only if drover added it. So an adopted boot disk is not removed when the file stops giving its size.
		ours := liveItem == nil || o.claimed.Has(at)
		if wantedItem == nil && ours || wantedItem != nil && wantedItem.Kind == Null {
			if o.noteRemoval(at, liveItem); wantedItem != nil {
				o.Claims.Add(at + " null")
			}
			continue
		}
		before := len(o.Differences)
		item := o.merge(at, liveItem, wantedItem, true)
		if item == nil {
			item = Obj(nil)
		}
		if liveItem == nil && len(o.Differences) == before {
			o.note(at, "", "{}")
		}
		if ours {
			o.Claims.Add(at)
		}
		out.Items = append(out.Items, item)
	}
	if len(out.Items) == 0 {
		return nil
	}
	return out
}

// noteRemoval records a difference for each value under live. A 0 or false is skipped, as removing it changes nothing.
func (o *overlay) noteRemoval(path string, live *Node) {
	switch {
	case live == nil:
	case live.isValue():
		if !live.isZero() || live.Kind == String {
			o.note(path, live.show(), "")
		}
	case live.Kind == List:
		for i, item := range live.Items {
			at, before := path+"["+strconv.Itoa(i)+"]", len(o.Differences)
			if o.noteRemoval(at, item); len(o.Differences) == before {
				o.note(at, "{}", "")
			}
		}
	default:
		for _, name := range live.Names() {
			o.noteRemoval(join(path, name), live.Fields[name])
		}
	}
}

func (o *overlay) note(path, from, to string) {
	o.Differences = append(o.Differences, Difference{Path: path, From: from, To: to})
}

// isValue reports whether the node is compared whole: a scalar or a list of scalars.
func (n *Node) isValue() bool {
	if n == nil || n.Kind == Object {
		return false
	}
	return !slices.ContainsFunc(n.Items, func(item *Node) bool { return item.Kind == Object || item.Kind == Null })
}

// hasValueOf reports whether two nodes that are compared whole are equal.
func (n *Node) hasValueOf(other *Node) bool {
	if n.Kind == List {
		return slices.Equal(n.JSON(), other.JSON())
	}
	return n.Kind == other.Kind && n.Text == other.Text
}

func (n *Node) isZero() bool {
	return len(n.Items) == 0 && (n.Text == "" || n.Kind == Literal && (n.Text == "0" || n.Text == "false"))
}

// show returns the node as display text. An empty value is shown as JSON, so that it does not look absent.
func (n *Node) show() string {
	if text := n.String(); text != "" {
		return text
	}
	return string(n.JSON())
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
