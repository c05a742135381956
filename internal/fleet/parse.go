package fleet

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/slicesx"
)

var slashComment = regexp.MustCompile(`(?m)^\s*/[/*] `)

// parse reads every document of a file.
func (l *loader) parse(f *file) {
	for top := range l.documents(f) {
		switch {
		case l.foreign != nil:
			if !l.foreign.add(top.root, top.values, l.report) {
				return
			}
		case !l.checkHeader(top.root):
		case !top.root.Has("name"):
			l.nameless = append(l.nameless, top)
		default:
			if layers := l.layersOf(top); layers != nil {
				l.document(layers)
			}
		}
	}
}

// documents yields each document of a file that is not blank and is within the limits.
func (l *loader) documents(f *file) iter.Seq[layer] {
	return func(yield func(layer) bool) {
		stream, empty := yaml.NewDecoder(strings.NewReader(f.text)), true
		for {
			var document yaml.Node
			if err := stream.Decode(&document); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				l.syntaxError(f, err)
				return
			}
			if len(document.Content) == 0 || isNull(document.Content[0]) {
				continue
			}
			empty = false
			r := resolver{file: f, report: l.report, anchors: map[*yaml.Node]extent{}, foreign: l.foreign != nil}
			root := Source{file: f, node: document.Content[0], name: "the fleet"}
			if size, ok := r.resolve(root.node, 0); ok && !yield(layer{root, size.values}) {
				return
			}
		}
		if empty && l.foreign == nil {
			l.report.Errorf(Source{file: f}, "the file is empty; a fleet starts with apiVersion: %s", APIVersion)
		}
	}
}

func (l *loader) syntaxError(f *file, err error) {
	// The line is not shown: it is often boot data that has lost its indent.
	d := Diagnostic{Severity: Error, File: f.name, Message: err.Error(), source: f, quiet: true}
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		d.Line, d.Column = syntax.Mark.Line, syntax.Mark.Column
		if syntax.Stage == yaml.ReaderStage {
			d.Line, d.Column = f.positionOf(syntax.Mark.Index)
		}
		d.Message = "invalid YAML: " + syntax.Message
		if syntax.ContextMsg != "" && syntax.ContextMark.Line != d.Line {
			start := Source{file: f, node: &yaml.Node{Line: syntax.ContextMark.Line}}
			d.Message += " (" + syntax.ContextMsg + " that starts at " + start.String() + ")"
		}
		line := ""
		if f.hasLine(d.Line) {
			line = f.lines[d.Line-1]
		}
		switch {
		case strings.Contains(syntax.Message, "unknown anchor"):
			d.Message = "this alias has no anchor; quote a value that starts with *"
		case strings.Contains(syntax.Message, "max depth"):
			d.Message = tooDeep
		case strings.Contains(syntax.Message, "UTF-8"), syntax.Stage == yaml.ReaderStage && strings.Contains(f.text, "\x00"):
			d.Message += "; save the file as UTF-8"
		case syntax.Stage == yaml.ReaderStage:
		case strings.Contains(line[:indent(line)], "\t"):
			d.Message += "; indent with spaces, not tabs"
		case strings.HasPrefix(line, "```"):
			d.Message += "; remove the Markdown fence"
		case strings.Contains(f.text, ":\u00a0"), strings.Contains(f.text, "\n\u00a0"):
			d.Message += "; the file has a no-break space (U+00A0) where YAML needs a plain one"
		case slashComment.MatchString(f.text):
			d.Message += "; a comment starts with #, not //"
		}
	}
	l.report.add(d)
}

// document merges a fleet's layers and defaults, decodes and checks the result, and adds it to l.fleets.
func (l *loader) document(layers []layer) {
	root, maps := l.flatten(layers)
	root.whole = &document{}
	f, values := &Fleet{Source: root}, 0
	for _, each := range layers {
		root.whole.files, values = append(root.whole.files, each.root.file), values+each.values
	}
	if groups := root.At("groups"); root.Has("groups") && groups.node.Kind == yaml.SequenceNode {
		if l.groups += len(maps); l.groups > MaxGroups {
			l.report.Errorf(groups, "there are more than %d groups", MaxGroups)
			return
		}
		defaults := &yaml.Node{}
		if at := root.At("defaults"); root.Has("defaults") {
			if defaults = at.node; values+countValues(defaults)*len(maps) > MaxValues {
				l.report.Errorf(at, "%s", tooLarge)
				return
			}
			// Decode the defaults on their own first, to find an error even in a value that every group overrides.
			l.fields(at, reflect.ValueOf(&Settings{}).Elem())
		}
		groups.node.Content = slicesx.Map(maps, func(layers []*yaml.Node) *yaml.Node {
			merged := defaults
			for _, own := range layers {
				merged = withDefaults(merged, own)
			}
			return merged
		})
	}
	l.fields(root, reflect.ValueOf(f).Elem())
	l.complete(f)
	check(f, l.report)
	if f.Platform() != "" {
		l.fleets = append(l.fleets, f)
	}
}

// checkHeader reports whether the document can be a fleet. Stopping here keeps another tool's file from causing an error for every key.
func (l *loader) checkHeader(root Source) bool {
	if root.node.Kind != yaml.MappingNode {
		l.report.Errorf(root, "this is not a fleet; a fleet is a map that starts with apiVersion: %s", APIVersion)
		return false
	}
	ok := true
	for _, header := range [][2]string{{"apiVersion", APIVersion}, {"kind", Kind}} {
		if at := root.At(header[0]); root.Has(header[0]) && !strings.EqualFold(at.node.Value, header[1]) {
			l.report.Errorf(at, "%s must be %s", header[0], header[1])
			ok = false
		}
	}
	return ok
}

// complete puts a decoded fleet in its one canonical form.
func (l *loader) complete(f *Fleet) {
	f.APIVersion, f.Kind = APIVersion, Kind
	switch f.Platform() {
	case GCE:
		lower(&f.GCE.Region, &f.GCE.Project)
	case GKE:
		lower(&f.GKE.Location, &f.GKE.Project)
	case AWS:
		lower(&f.AWS.Region)
	case EKS:
		lower(&f.EKS.Region)
	}
	for i := range f.Evacuate {
		lower(&f.Evacuate[i])
	}
	for i, g := range f.Groups {
		g.Fleet, g.Source = f, f.Source.At("groups").Index(i)
		lower(&g.Disk.Type)
		for _, list := range [][]string{g.Zones, g.MachineTypes} {
			for j := range list {
				lower(&list[j])
			}
		}
		slices.Sort(g.Zones)
		g.Role = cmp.Or(g.Role, Node)
		g.Layout = cmp.Or(g.Layout, defaultLayout(g))
		if f.Platform() == GCE && len(g.Schedules) > 0 && g.Autoscaler == nil {
			g.Autoscaler = &Autoscaler{OnlySchedules: true}
		}
		if g.isSwitchedOff() {
			f.Source.whole.switchedOff = append(f.Source.whole.switchedOff, g.Name)
		} else if g.UserDataFile != "" {
			l.readUserData(g)
		}
	}
	f.Groups = slices.DeleteFunc(f.Groups, func(g *Group) bool { return g.Source.node.Kind != yaml.MappingNode || g.isSwitchedOff() })
	slices.SortStableFunc(f.Groups, func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
}

// defaultLayout is per-zone for Kubernetes workers, because cluster-autoscaler assumes that each node group is in one zone.
// GKE's autoscaler does not.
func defaultLayout(g *Group) Layout {
	if g.IsWorker() && g.Fleet.Platform() != GKE {
		return PerZone
	}
	return Regional
}

func lower(values ...*string) {
	for _, v := range values {
		*v = strings.ToLower(strings.TrimSpace(*v))
	}
}
