package eksctl

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/osimage"
)

// Image families, in lower case. eksctl ignores the case of amiFamily.
const (
	al2023 = "amazonlinux2023"
	al2    = "amazonlinux2"
)

// readBoot reads the image and the boot commands.
func (g *nodeGroup) readBoot(machineTypes []string) {
	family, image := lower(cmp.Or(g.text("amiFamily"), al2023)), g.text("ami")
	if slices.Contains([]string{"auto", "auto-ssm", "static"}, image) {
		image = ""
	}
	name := cmp.Or(g.at.Text("amiFamily"), "AmazonLinux2023")
	amiType, native := amiTypeOf(family, machineTypes)
	system := osimage.Named(family)
	parts, overridden := g.readCommands(system, family)
	joinsBy := map[string]fleet.Bootstrap{al2023: fleet.Nodeadm, "bottlerocket": fleet.Bottlerocket}[family]
	if overridden || g.managed() && image == "" {
		joinsBy = ""
	}
	g.options().Bootstrap = joinsBy
	switch {
	case image != "" && joinsBy != "":
		g.base.Image = image // a managed group may set bootstrap only together with an image
	case image != "":
		g.settings.Add("ami", func(out *fleet.Group) { out.Image = image })
	case joinsBy != "":
	case !g.managed():
		g.note("image", "eksctl looks up the %s image of the cluster's version; plan needs an AMI id or an SSM alias", name)
	case !native:
		g.note("image", "eksctl looks up the %s image; give it, and userData that joins the cluster, or the nodes run Amazon Linux 2023", name)
	default:
		release := g.text("releaseVersion")
		g.settings.Add("amiFamily", func(out *fleet.Group) { out.EKS.AMIType = amiType })
		g.settings.Add("releaseVersion", func(out *fleet.Group) { out.EKS.ReleaseVersion = release })
	}
	var todo string
	switch {
	case g.managed() && g.has("launchTemplate"):
		todo = "copy the user data and the other settings of the launch template, which is not read"
	case g.managed() && image == "" && !native:
		todo = "give the image, and add the part that joins the cluster"
	case (image != "" || !g.managed()) && !overridden && joinsBy == "":
		todo = "add the part that joins the cluster"
		g.note("userData", "eksctl writes the part that joins the cluster, from its endpoint and certificate; add one, and hand the kubelet %s and %s",
			fleet.LabelsPlaceholder, fleet.TaintsPlaceholder)
	}
	if todo != "" {
		// The base gets the TODO marker too, so that plan stops even if validation drops the boot commands.
		unfinished := script(system, "# "+fleet.TodoPlaceholder+" "+todo+"\n")
		g.base.UserData, parts = new(bootData(system, []osimage.Part{unfinished})), append(parts, unfinished)
	}
	if len(parts) > 0 {
		g.settings.Add("preBootstrapCommands and overrideBootstrapCommand", func(out *fleet.Group) { out.UserData = new(bootData(system, parts)) })
	}
}

// readCommands returns the group's boot commands. overridden means that overrideBootstrapCommand joins the cluster without
// eksctl's scripts. Bottlerocket runs no commands, so there they stay unread and are reported as not carried over.
func (g *nodeGroup) readCommands(system *osimage.OS, family string) (parts []osimage.Part, overridden bool) {
	if system.Format == osimage.TOML {
		return nil, false
	}
	for _, command := range g.texts("preBootstrapCommands") {
		parts = append(parts, script(system, command))
	}
	switch override := g.text("overrideBootstrapCommand"); {
	case override == "":
	case family == al2023 && !strings.HasPrefix(override, "#!"):
		parts = append(parts, osimage.PartOf(osimage.NodeConfigType, override))
	default:
		parts, overridden = append(parts, script(system, override)), !strings.Contains(override, "/var/lib/cloud/scripts/eksctl/")
	}
	return parts, overridden
}

// bootData joins the parts into user data in the operating system's format.
func bootData(system *osimage.OS, parts []osimage.Part) string {
	if system.Format == osimage.CloudInit {
		return osimage.MIME(parts)
	}
	var lines strings.Builder
	for _, p := range parts {
		lines.WriteString(strings.TrimRight(p.Text, "\n") + "\n")
	}
	if system.Format == osimage.PowerShell {
		return "<powershell>\n" + lines.String() + "</powershell>\n"
	}
	return lines.String()
}

var windowsFamily = regexp.MustCompile(`^windowsserver(\d{4})(core|full)container$`)

// amiTypeOf returns the EKS AMI type for an image family. native is false if EKS has no image of that family. For Amazon Linux
// 2023 the type is empty, because drover's default picks the same one as eksctl.
func amiTypeOf(family string, machineTypes []string) (amiType string, native bool) {
	needs := amazon.Needs(machineTypes)
	architecture := "x86_64"
	if needs.Architecture == amazon.ARM {
		architecture = "ARM_64"
	}
	suffix := func(applies bool, text string) string {
		if applies {
			return text
		}
		return ""
	}
	switch windows := windowsFamily.FindStringSubmatch(family); {
	case family == al2:
		return "AL2_" + architecture + suffix(needs.Architecture == amazon.X86 && (needs.NVIDIA || needs.Neuron), "_GPU"), true
	case family == "bottlerocket" || family == "bottlerocketfips":
		return "BOTTLEROCKET_" + architecture + suffix(needs.NVIDIA, "_NVIDIA") + suffix(family != "bottlerocket", "_FIPS"), true
	case windows != nil:
		return "WINDOWS_" + strings.ToUpper(windows[2]) + "_" + windows[1] + "_x86_64", true
	}
	return "", family == al2023
}

func script(system *osimage.OS, text string) osimage.Part {
	if system.Format == osimage.CloudInit && !strings.HasPrefix(text, "#!") {
		text = "#!/bin/bash\n" + text
	}
	return osimage.PartOf(`text/x-shellscript; charset="utf-8"`, text)
}
