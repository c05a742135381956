package aws

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// instance is one machine. Its state follows from its times and the clock.
type instance struct {
	ID, Group, Zone, Subnet, Type, Image string
	Serial                               int
	Template                             templateRef
	Tags                                 tags
	Spot, Protected                      bool `json:",omitzero"`
	// Weight is 0 in a group that counts instances.
	Weight int `json:",omitzero"`

	// ExposesTags means that the instance can read its tags from its metadata. EC2 then allows fewer characters in tag keys.
	ExposesTags bool `json:",omitzero"`
	// NeverServes means that it runs, and fails every health check.
	NeverServes bool `json:",omitzero"`

	// ReadyAt is when the instance becomes InService. It finishes booting later, at World.BootedAt.
	Launched, ReadyAt time.Time
	// Holds come from the launch hooks, or from the termination hooks once the instance is terminating. They begin at
	// HeldFrom. For a launch, that is when the instance starts to run. For a termination, it is when draining ends.
	Holds    []hold    `json:",omitempty"`
	HeldFrom time.Time `json:",omitzero"`
	// GoneAt and DetachedAt are when termination and detachment finish. Each is set as soon as its step begins.
	GoneAt, DetachedAt time.Time `json:",omitzero"`

	// ReclaimAt is when EC2 will take a spot instance back. It is set only during an interruption notice.
	ReclaimAt time.Time `json:",omitzero"`
	// Stale marks an instance that a refresh has yet to replace.
	Stale bool `json:",omitzero"`
	// Retiring marks an instance that will be terminated once its replacement is in service.
	Retiring bool `json:",omitzero"`
}

func (i *instance) alive() bool                { return i.GoneAt.IsZero() }
func (i *instance) arrived(now time.Time) bool { return !now.Before(i.ReadyAt) }
func (i *instance) gone(now time.Time) bool    { return !i.alive() && !now.Before(i.GoneAt) }

// running is also true of a terminated instance that is being drained, or held by a hook.
func (i *instance) running(now time.Time) bool {
	return i.arrived(now) && (i.alive() || now.Before(i.released()))
}

type instanceState struct {
	Code int
	Name string
}

func (i *instance) state(now time.Time) instanceState {
	switch {
	case i.gone(now):
		return instanceState{48, "terminated"}
	case i.running(now), i.held(now):
		return instanceState{16, "running"}
	case !i.alive():
		return instanceState{32, "shutting-down"}
	}
	return instanceState{0, "pending"}
}

func (i *instance) privateAddress() string {
	return fmt.Sprintf("10.%d.%d.%d", byte(i.Serial>>16), byte(i.Serial>>8), byte(i.Serial))
}

func (r *region) privateName(i *instance) string {
	host := "ip-" + strings.ReplaceAll(i.privateAddress(), ".", "-")
	if r.name == "us-east-1" {
		return host + ".ec2.internal"
	}
	return host + "." + r.name + ".compute.internal"
}

func (r *region) allInstances() []*instance {
	all := slices.Clone(r.Loose)
	for _, g := range r.Groups {
		all = append(all, g.Members...)
	}
	return all
}

func (r *region) findInstances(ids []string) ([]*instance, error) {
	all := r.allInstances()
	var found []*instance
	for _, id := range sortedSet(ids) {
		at := slices.IndexFunc(all, func(i *instance) bool { return i.ID == id })
		if at < 0 {
			return nil, badRequest("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		found = append(found, all[at])
	}
	return found, nil
}

type describeInstancesInput struct {
	ec2Page
	InstanceIDs []string    `query:"InstanceId"`
	Filters     []ec2Filter `query:"Filter"`
}

type instanceView struct {
	InstanceID, ImageID, InstanceType, Architecture string
	InstanceLifecycle, SubnetID, VpcID              string
	PrivateAddress                                  string `query:"privateIpAddress"`
	PrivateName                                     string `query:"privateDnsName"`
	LaunchTime                                      time.Time
	InstanceState                                   instanceState
	Placement                                       struct{ AvailabilityZone string }
	TagSet                                          []ec2Tag
}

type reservationView struct {
	ReservationID, OwnerID string
	InstancesSet           []instanceView
}

type instancesOutput struct {
	ReservationSet []reservationView
	NextToken      string
}

func (i *instance) market() string {
	if i.Spot {
		return "spot"
	}
	return ""
}

func (r *region) viewReservation(i *instance) reservationView {
	v := instanceView{
		InstanceID: i.ID, ImageID: i.Image, InstanceType: i.Type, Architecture: r.imageArchitecture(i.Image),
		InstanceLifecycle: i.market(), LaunchTime: i.Launched, InstanceState: i.state(r.now), TagSet: i.Tags.ec2View(),
	}
	v.Placement.AvailabilityZone = i.Zone
	if !i.gone(r.now) {
		v.SubnetID, v.VpcID, v.PrivateAddress, v.PrivateName = i.Subnet, vpcID, i.privateAddress(), r.privateName(i)
	}
	return reservationView{"r" + strings.TrimPrefix(i.ID, "i"), accountID, []instanceView{v}}
}

func (r *region) describeInstances(in describeInstancesInput) (*instancesOutput, error) {
	instances, err := r.findInstances(in.InstanceIDs)
	if err = cmp.Or(err, in.checkBeside(in.InstanceIDs, "instancesSet")); err != nil {
		return nil, err
	}
	if len(in.InstanceIDs) == 0 {
		instances = r.allInstances()
	}
	fields := filterFields[*instance]{
		"instance-id":         func(i *instance) string { return i.ID },
		"instance-state-name": func(i *instance) string { return i.state(r.now).Name },
		"instance-type":       func(i *instance) string { return i.Type },
		"instance-lifecycle":  (*instance).market,
		"image-id":            func(i *instance) string { return i.Image },
		"availability-zone":   func(i *instance) string { return i.Zone },
		"subnet-id":           func(i *instance) string { return i.Subnet },
		"private-dns-name":    r.privateName,
	}
	if instances, err = applyFilters(instances, in.Filters, fields, func(i *instance) tags { return i.Tags }); err != nil {
		return nil, err
	}
	instances, next, err := paginate(r, instances, fields["instance-id"], in.page(), pageSizes{5, 1000, 1000})
	return &instancesOutput{convert(instances, r.viewReservation), next}, err
}
