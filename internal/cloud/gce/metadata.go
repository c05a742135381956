package gce

import (
	"maps"
	"regexp"

	"github.com/drover-project/drover/internal/fleet"
)

func (b builder) metadata() fleet.Labels {
	g := b.unit.Group
	items := fleet.Labels{}
	if g.IsWorker() && b.defaults {
		items[kubeEnv] = kubeEnvOf(b.unit)
	}
	maps.Copy(items, b.options.Metadata)
	if data := b.unit.UserData(); data != "" {
		items[userDataKey(g)] = data
	}
	return items
}

// notAScript matches the start of cloud-init and Ignition data.
var notAScript = regexp.MustCompile(`^\s*(#cloud-|#include|## *template:|(?i:content-type:|mime-version:)|\{\s*"ignition")`)

// userDataKey returns the metadata key under which the image will find the user data.
func userDataKey(g *fleet.Group) string {
	switch {
	case g.GCE.UserDataKey != "":
		return g.GCE.UserDataKey
	case g.UserData != nil && notAScript.MatchString(*g.UserData):
		return "user-data"
	}
	return "startup-script"
}
