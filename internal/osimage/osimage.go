// Package osimage knows the operating systems that machines boot: what boot data each takes
// and where, which disk holds its containers, and what cluster-autoscaler must be told of its nodes.
package osimage

import (
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// OS describes one operating system.
type OS struct {
	Name   string
	Format Format
	// DataDevice is the disk that holds containers on EC2, or "" for whichever the image boots from.
	DataDevice string
	// RootDevice is the boot disk of EKS's images.
	RootDevice string
	// ScriptKey is the metadata key of a script on GCE.
	ScriptKey string
	// Labels and Resources are what the system's nodes have and cluster-autoscaler would not guess.
	Labels, Resources fleet.Labels

	// named matches the names of its images, aliases, EKS image types and eksctl families.
	named *regexp.Regexp
}

// Format is the form of an operating system's boot data.
type Format int

// The formats.
const (
	// CloudInit is a script, a cloud-config or a MIME document of those.
	CloudInit Format = iota
	TOML
	PowerShell
)

// The operating systems that drover knows.
var (
	Bottlerocket = &OS{
		Name: "Bottlerocket", Format: TOML, RootDevice: "/dev/xvda", DataDevice: "/dev/xvdb", ScriptKey: "user-data",
		named: regexp.MustCompile(`(?i)bottlerocket`),
	}
	Windows = &OS{
		Name: "Windows", Format: PowerShell, RootDevice: "/dev/sda1", ScriptKey: "windows-startup-script-ps1",
		Labels: fleet.Labels{"kubernetes.io/os": "windows"},
		// Each Windows pod requests one private IPv4 address. The smallest machine types have room for five.
		Resources: fleet.Labels{"vpc.amazonaws.com/PrivateIPv4Address": "5"},
		named:     regexp.MustCompile(`(?i)(^|[^a-z])(windows|win-?20\d\d)`),
	}
	AmazonLinux = &OS{
		Name: "Amazon Linux", RootDevice: "/dev/xvda", ScriptKey: "startup-script",
		named: regexp.MustCompile(`(?i)^al2|amazon-?linux|/amzn2|/al2023`),
	}
	Linux = &OS{
		Name: "Linux", ScriptKey: "startup-script",
		named: regexp.MustCompile(`(?i)ubuntu|debian|centos|rhel|rocky|suse|flatcar|coreos|(^|/)cos[-_]`),
	}
	// Unknown is treated as Linux, except that CheckBootData accepts any data for it.
	Unknown = &OS{Name: "an unknown system", ScriptKey: "startup-script"}
)

// Named recognises the system from the name of an image, alias, image type or family. It returns Unknown if none matches.
func Named(name string) *OS {
	os, isKnown := recognised.Load(name)
	if !isKnown {
		os = recognise(name)
		recognised.Store(name, os)
	}
	return os.(*OS)
}

// recognised caches Named, which a plan calls several times for each of its units.
var recognised sync.Map

func recognise(name string) *OS {
	for _, os := range []*OS{Bottlerocket, Windows, AmazonLinux, Linux} {
		if os.named.MatchString(name) {
			return os
		}
	}
	return Unknown
}

// Declared returns the system that the file names for a group.
func Declared(g *fleet.Group) *OS {
	switch {
	case g.Bootstrap() == fleet.Bottlerocket:
		return Bottlerocket
	case g.Bootstrap() == fleet.Nodeadm && g.Image == "":
		return AmazonLinux
	case g.Image != "":
		return Named(withoutProject(g.Image))
	case g.EKS.AMIType != "":
		return Named(g.EKS.AMIType)
	case g.Fleet.Platform() == fleet.EKS && len(g.Adopt) == 0:
		return AmazonLinux
	}
	return Unknown
}

// withoutProject strips the project from a GCE image path, so that Named cannot match the project's name. It keeps public projects such
// as debian-cloud, which are named after their system.
func withoutProject(image string) string {
	if parts := strings.SplitN(image, "/", 3); len(parts) == 3 && parts[0] == "projects" && !strings.HasSuffix(parts[1], "-cloud") {
		return parts[2]
	}
	return image
}

// Of returns a group's system. If the file does not name it, as when the image is only an id, Of infers it from the user data.
func Of(g *fleet.Group) *OS {
	if os := Declared(g); os != Unknown {
		return os
	}
	switch data := ptr.Deref(g.UserData); {
	case settingsTable.MatchString(data):
		return Bottlerocket
	case windowsTags.MatchString(data):
		return Windows
	}
	return Unknown
}
