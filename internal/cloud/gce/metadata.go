package gce

import (
	"maps"
	"regexp"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/osimage"
)

func (b builder) metadata() fleet.Labels {
	g := b.unit.Group
	items := fleet.Labels{}
	if g.IsWorker() && b.defaults {
		items[kubeEnv] = kubeEnvOf(b.unit, b.system())
	}
	maps.Copy(items, b.options.Metadata)
	if data := b.unit.UserData(); data != "" {
		items[keyFor(g, b.system())] = data
	}
	return items
}

func (b builder) system() *osimage.OS {
	if b.asLinux {
		return osimage.Linux
	}
	return osimage.Declared(b.unit.Group)
}

// notAScript matches the start of cloud-init and Ignition data.
var notAScript = regexp.MustCompile(`^\s*(#cloud-|#include|## *template:|(?i:content-type:|mime-version:)|\{\s*"ignition")`)

// userDataKey returns the metadata key under which the image will find the user data.
func userDataKey(g *fleet.Group) string { return keyFor(g, osimage.Declared(g)) }

func keyFor(g *fleet.Group, os *osimage.OS) string {
	switch {
	case g.GCE.UserDataKey != "":
		return g.GCE.UserDataKey
	case g.UserData != nil && notAScript.MatchString(*g.UserData):
		return "user-data"
	}
	return os.ScriptKey
}
