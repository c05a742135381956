//go:build integration

package e2e

import (
	"context"
	"regexp"

	"github.com/drover-project/drover/internal/cloud/amazon"
)

// motoLaunch is what a group would have started when one of its machines first showed.
type motoLaunch struct{ version, machineType string }

var (
	instanceLists  = regexp.MustCompile(`<Instances>.*?</Instances>`)
	listMembers    = regexp.MustCompile(`<member>.*?</member>`)
	instanceID     = regexp.MustCompile(`<InstanceId>(.*?)<`)
	launchedFrom   = regexp.MustCompile(`<Version>.*?<`)
	launchedAsType = regexp.MustCompile(`<InstanceType>.*?<`)
)

// noteLaunches records the machines that are new. moto says of every machine that it
// runs the template's default version, and ignores the types of a mixed instances policy.
func (p *motoProxy) noteLaunches(ctx context.Context) {
	groups, err := p.account.groups(ctx)
	p.failed(err)
	for _, described := range groups {
		g := amazon.Group{AutoScalingGroup: described}
		for _, i := range g.Instances {
			if _, known := p.launches[*i.InstanceId]; !known {
				p.launches[*i.InstanceId] = motoLaunch{g.Template().Version, append(g.MachineTypes(), *i.InstanceType)[0]}
			}
		}
	}
}

// correctInstances puts what noteLaunches recorded in a list of groups.
func (p *motoProxy) correctInstances(ctx context.Context, reply string) string {
	return instanceLists.ReplaceAllStringFunc(reply, func(list string) string {
		return listMembers.ReplaceAllStringFunc(list, func(member string) string {
			id := instanceID.FindStringSubmatch(member)[1]
			if _, known := p.launches[id]; !known {
				p.noteLaunches(ctx)
			}
			member = launchedFrom.ReplaceAllLiteralString(member, "<Version>"+p.launches[id].version+"<")
			return launchedAsType.ReplaceAllLiteralString(member, "<InstanceType>"+p.launches[id].machineType+"<")
		})
	})
}
