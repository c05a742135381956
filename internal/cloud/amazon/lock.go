package amazon

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/lock"
)

const (
	leasePrefix = OwnPrefix + "lock-"
	lockSuffix  = ".lock"
)

// lockStore keeps a lease in the tags of a launch template. Template names are unique, so only one run can create it.
// Each holder creates the template anew and writes to it by id, so a late write cannot reach the next holder's lease.
type lockStore struct {
	api         *API
	name, place string
}

// OpenLock returns the store of a fleet's lock. It makes no request beyond those of Connect.
func OpenLock(ctx context.Context, f *fleet.Fleet, options cloud.Options) (lock.Store, error) {
	api, err := Connect(ctx, f, options)
	name := f.Name
	if f.EKS != nil {
		name = f.Cluster() + "." + name
	}
	return lockStore{api, layout.Fit(name, 128-len(lockSuffix)) + lockSuffix, f.Region()}, err
}

func (s lockStore) String() string { return "launch-template/" + s.name + " in " + s.place }

func (lockStore) Permissions() string {
	return "ec2:DescribeLaunchTemplates, ec2:CreateLaunchTemplate, ec2:CreateTags and ec2:DeleteLaunchTemplate"
}

func (s lockStore) Read(ctx context.Context) (entry lock.Entry, err error) {
	out, err := request(ctx, "read "+s.String(), s.api.ec2.DescribeLaunchTemplates, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{s.name}})
	if cloud.KindOf(err) == cloud.NotFound || err == nil && len(out.LaunchTemplates) == 0 {
		return entry, nil
	} else if err != nil {
		return entry, err
	}
	found := templateOf(out.LaunchTemplates[0])
	field := func(name string) string { return found.tags[leasePrefix+name] }
	if field("token") == "" {
		return entry, &cloud.Error{Call: "read " + s.String(), Cause: errors.New("drover did not make it; rename or delete it")}
	}
	entry = lock.Entry{Version: found.id, Lease: lock.Lease{Token: field("token"), Who: field("who"), Host: field("host"), Command: field("command"), Machine: field("machine")}}
	// A value that does not parse stays zero. With a zero expiry, the lease counts as expired.
	entry.Lease.Since, _ = time.Parse(time.RFC3339, field("since"))
	entry.Lease.Expires, _ = time.Parse(time.RFC3339, field("expires"))
	entry.Lease.PID, _ = strconv.Atoi(field("pid"))
	return entry, nil
}

func (s lockStore) Write(ctx context.Context, seen lock.Entry, lease lock.Lease) (lock.Entry, error) {
	values := fleet.Labels{
		"token": lease.Token, "who": lease.Who, "host": lease.Host, "command": lease.Command, "machine": lease.Machine,
		"pid": strconv.Itoa(lease.PID), "since": lease.Since.Format(time.RFC3339), "expires": lease.Expires.Format(time.RFC3339),
	}
	var tags []types.Tag
	for _, name := range values.Keys() {
		tags = append(tags, types.Tag{Key: new(leasePrefix + name), Value: new(values[name])})
	}
	if seen.Lease.Token == lease.Token {
		return lock.Entry{Lease: lease, Version: seen.Version}, Do(ctx, "renew "+s.String(), s.api.ec2.CreateTags, &ec2.CreateTagsInput{Resources: []string{seen.Version}, Tags: tags})
	}
	if seen.Version != "" {
		if err := s.Remove(ctx, seen); err != nil {
			return seen, err
		}
	}
	// Reads lag, so only the reply to this create says which run has won the lock.
	out, err := Send(ctx, "create "+s.String(), s.api.ec2.CreateLaunchTemplate, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &s.name, VersionDescription: new("The lock of a drover fleet. It starts no machine."),
		LaunchTemplateData: &types.RequestLaunchTemplateData{EbsOptimized: new(false)},
		TagSpecifications:  []types.TagSpecification{{ResourceType: types.ResourceTypeLaunchTemplate, Tags: tags}},
	})
	if err != nil {
		return seen, err
	}
	return lock.Entry{Lease: lease, Version: aws.ToString(out.LaunchTemplate.LaunchTemplateId)}, nil
}

func (s lockStore) Free(ctx context.Context, seen lock.Entry) error { return s.Remove(ctx, seen) }

func (s lockStore) Remove(ctx context.Context, seen lock.Entry) error {
	return Conflicting(Do(ctx, "delete "+s.String(), s.api.ec2.DeleteLaunchTemplate, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &seen.Version}))
}
