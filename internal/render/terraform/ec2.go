package terraform

import (
	"fmt"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// maxLaunchTemplateName is the provider's limit, which is below EC2's.
const maxLaunchTemplateName = 125

// ec2Fleet writes what Auto Scaling groups and node groups have in common.
type ec2Fleet struct {
	*module
	fleet *fleet.Fleet
	// variables (keyed by description) and images (keyed by ID) let groups share one declaration.
	variables   map[string]expr
	images      map[string]*block
	clusterData *block
}

func newEC2Fleet(m *module, f *fleet.Fleet) *ec2Fleet {
	e := &ec2Fleet{module: m, fleet: f, variables: map[string]expr{}, images: map[string]*block{}}
	e.lookUp()
	return e
}

// groups returns the units of each group that has any.
func (e *ec2Fleet) groups() (groups [][]*layout.Unit) {
	for _, u := range layout.UnitsWhateverZones(e.fleet) {
		if len(groups) == 0 || groups[len(groups)-1][0].Group != u.Group {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], &u)
	}
	return groups
}

func (e *ec2Fleet) nameOf(g *fleet.Group) string { return e.fleet.Name + "-" + g.Name }

// inRegion sets a resource's region to the fleet's, overriding the provider's region.
func (e *ec2Fleet) inRegion(b *block) *block {
	b.set("region", e.region())
	return b
}

// given returns value as a string. If value is empty, it returns a required variable, declared once for each description in what.
func (e *ec2Fleet) given(value string, at fleet.Source, name, what string) expr {
	if value != "" {
		return quoted(value)
	}
	if e.variables[what] == nil {
		e.variables[what] = e.variable(at, name, "string", what)
	}
	return e.variables[what]
}

func (e *ec2Fleet) subnets(u *layout.Unit) expr {
	if g := u.Group; g.LooksUpSubnets() {
		if !g.Source.Has("zones") {
			return e.subnetsIn(g, "")
		}
		return call("concat", slicesx.Map(u.Zones, func(zone string) expr { return e.subnetsIn(g, zone) })...)
	} else if g.Source.Blank("zones") {
		return e.variable(g.Source.At("zones"), e.nameOf(g)+"-subnets", "list(string)", fmt.Sprintf("the subnet ids of group %q, whose zones are blank", g.Name))
	}
	var ids []expr
	for _, zone := range u.Zones {
		set, inZone := u.Group.SubnetSetName(), u.Group.SubnetsIn(zone)
		if ids = append(ids, slicesx.Map(inZone, quoted)...); len(inZone) == 0 {
			ids = append(ids, e.given("", e.fleet.Source.At(string(e.fleet.Platform()), "subnets"),
				e.fleet.Name+"-"+set+"-subnet-"+zone, fmt.Sprintf("the id of the %q subnet in %s", set, zone)))
		}
	}
	return list(ids...)
}

// machineTypes returns the group's machine types. A group that adopts its units may name none, and then gets a variable.
func (e *ec2Fleet) machineTypes(g *fleet.Group) (types []expr) {
	for _, name := range g.MachineTypes {
		types = append(types, quoted(name))
	}
	if len(types) == 0 {
		types = append(types, e.given("", g.Source, e.nameOf(g)+"-machine-type", fmt.Sprintf("the machine type of group %q", g.Name)))
	}
	return types
}

// image returns the data source for a group's AMI, which also gives the device name of the boot disk.
func (e *ec2Fleet) image(g *fleet.Group, alias string) *block {
	if found := e.images[g.Image]; found != nil {
		return found
	}
	at, name, given := g.Source.At("image"), e.nameOf(g), g.Image
	if !amazon.IsImage(given) {
		given, alias = "", "" // a kops image name, which only kops can resolve
	}
	id := e.given(given, g.Source, name+"-image", fmt.Sprintf("the AMI id of group %q", g.Name))
	shared := given != "" && alias == ""
	if shared {
		name = g.Image
	} else if alias != "" {
		id = e.pinnedImage(at, name, alias)
	}
	image := e.inRegion(e.data(at, "aws_ami", name))
	image.set("include_deprecated", boolean(true))
	filter := image.block("filter")
	filter.set("name", text("image-id"))
	filter.set("values", list(id))
	if shared {
		e.images[g.Image] = image
	}
	return image
}

// pinnedImage resolves an SSM alias and keeps the first result in Terraform's state, so that a newer image causes no change.
func (e *ec2Fleet) pinnedImage(at fleet.Source, name, alias string) expr {
	parameter := e.inRegion(e.data(at, "aws_ssm_parameter", name))
	parameter.set("name", text(alias))
	pin := e.resource(at, "terraform_data", name+"-image")
	delete(e.providers, "terraform") // terraform_data is built in and needs no provider
	pin.comment("", "The image is pinned when first used. To move to the newest, apply with\n-replace="+pin.address)
	pin.set("input", parameter.ref("insecure_value"))
	pin.set("triggers_replace", list(e.region(), quoted(alias)))
	pin.block("lifecycle").set("ignore_changes", ignoreChanges("input"))
	return pin.ref("output")
}

// template writes the launch template that the units of a group share. machineType is nil if the types are set outside the
// template. securityGroups, if not nil, is used for a network interface that names none.
func (e *ec2Fleet) template(name string, spec amazon.TemplateSpec, machineType, securityGroups expr) *block {
	g := spec.Unit.Group
	raw := g.Source.At(string(e.fleet.Platform()), "raw")
	blueprint, err := spec.Blueprint()
	if err != nil {
		e.report.Errorf(raw, "raw: %v", err)
		return &block{}
	}
	var image *block
	if spec.RootDevice == "" {
		image = e.image(g, blueprint.Alias)
	}
	t := e.inRegion(e.resource(g.Source, "aws_launch_template", e.nameOf(g)))
	t.set("name", text(layout.Fit(name, maxLaunchTemplateName)))
	var rootDevice expr
	if image != nil {
		t.set("image_id", image.ref("id"))
		rootDevice = image.ref("root_device_name")
	}
	t.set("instance_type", machineType)
	if machineType == nil && takeField(blueprint.Data, []string{"CreditSpecification"}) != nil {
		e.report.Warnf(amazon.RawSource(g, "CreditSpecification"), "raw.CreditSpecification is left out: the provider sends it only with a machine type in the template")
	}
	reshapeLaunchData(blueprint.Data, raw, e.report)
	launchTemplateForm(rootDevice, securityGroups).fill(t, blueprint.Data)
	warnOfLeftovers(e.report, raw, "aws_launch_template", blueprint.Data)
	t.set("user_data", e.userData(spec.Unit))
	if blueprint.RootAssumed {
		check := t.block("lifecycle").block("precondition")
		check.set("condition", code(fmt.Sprintf("%s.root_device_name == %q", image.address, blueprint.RootDevice)))
		check.set("error_message", text("The boot disk's settings are for "+blueprint.RootDevice+", and the image boots from another device."))
	}
	return t
}
