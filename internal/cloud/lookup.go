package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

// Checker is a Provider that looks up what a plan's edits refer to, before any is sent.
type Checker interface {
	Check(ctx context.Context, intents []Intent, found *Findings) error
}

// AccountGuard is a Provider whose account follows from the credentials, not from the file.
type AccountGuard interface {
	// Account returns the account in use, or "" if that is unknown. It fails if the file pins another account.
	Account(ctx context.Context) (string, error)
	// CheckAccount is called before any write.
	// If the file pins no account, it looks for signs that the credentials are for the wrong one.
	CheckAccount(ctx context.Context, found *Findings) error
}

// Intent is a unit that is to be made or changed.
type Intent struct {
	Want         *layout.Unit
	Have         *Unit
	Predecessors []*Unit
	Edits        []Edit
}

// Changes reports whether the unit is new, or one of the fields changes.
func (i Intent) Changes(fields ...string) bool {
	return i.Have == nil || slices.ContainsFunc(i.Edits, func(e Edit) bool {
		return slices.ContainsFunc(e.Changes, func(c Change) bool { return slices.Contains(fields, c.Field) })
	})
}

// Findings collect the errors and warnings of look-ups. Each message is kept once, however many units it concerns.
type Findings struct{ Errors, Warnings []string }

// Errorf records something that the cloud would refuse.
func (f *Findings) Errorf(at fleet.Source, format string, args ...any) {
	f.Errors = appendNew(f.Errors, at.String()+": "+fmt.Sprintf(format, args...))
}

// Warnf records something that may not work as intended.
func (f *Findings) Warnf(format string, args ...any) {
	f.Warnings = appendNew(f.Warnings, fmt.Sprintf(format, args...))
}

// Denied reports whether a look-up failed for lack of a permission. If so, it also records a warning.
func (f *Findings) Denied(err error, permission, what string) bool {
	if KindOf(err) == Denied {
		f.Warnf("without %s drover cannot check %s", permission, what)
	}
	return KindOf(err) == Denied
}

// Err joins the errors.
func (f *Findings) Err() error {
	if len(f.Errors) == 0 {
		return nil
	}
	return errors.New(strings.Join(f.Errors, "\n"))
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

// Offers say which zones of a region offer each machine type.
type Offers struct {
	Zones map[string][]string
	// Known are the names of machine types that exist. They are used to suggest a correction.
	Known []string
}

// Check reports machine types that do not exist or are not offered in the unit's zones, and zones that offer none of its types.
func (o Offers) Check(want *layout.Unit, found *Findings) {
	g, served := want.Group, map[string]bool{}
	at, errorsBefore := g.Source.At("machineTypes"), len(found.Errors)
	for i, name := range g.MachineTypes {
		lacking := slices.DeleteFunc(slices.Clone(want.Zones), func(zone string) bool { return slices.Contains(o.Zones[name], zone) })
		for _, zone := range o.Zones[name] {
			served[zone] = true
		}
		switch {
		case len(o.Zones[name]) == 0 && slices.Contains(o.Known, name):
			found.Errorf(at.Index(i), "%s does not offer machine type %s", g.Fleet.Region(), name)
		case len(o.Zones[name]) == 0:
			found.Errorf(at.Index(i), "there is no machine type %q in %s%s", suggest.Clip(name), strings.Join(g.Zones, ", "), suggest.Hint(name, o.Known))
		case len(lacking) > 0 && len(g.MachineTypes) == 1:
			found.Errorf(at.Index(i), "%s is not offered in %s, only in %s", name, strings.Join(lacking, ", "), strings.Join(o.Zones[name], ", "))
		case len(lacking) > 0:
			found.Warnf("%s: %s is not offered in %s, where the group relies on its other types", at.Index(i), name, strings.Join(lacking, ", "))
		}
	}
	for _, zone := range want.Zones {
		if !served[zone] && len(g.MachineTypes) > 1 && len(found.Errors) == errorsBefore {
			found.Errorf(at, "%s offers none of these machine types", zone)
		}
	}
}

// UnlessDenied drops a Denied error and returns any other. It is for look-ups that a plan can do without.
func UnlessDenied(err error) error {
	if KindOf(err) == Denied {
		return nil
	}
	return err
}
