package google

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/lock"
	"github.com/drover-project/drover/internal/slicesx"
)

const leaseNote LongNote = "lease-"

const lockSuffix = "-lock"

// lockStore keeps a lease in the named ports of an empty instance group. The group's fingerprint makes each write a compare-and-swap.
// While that group's zone is down, the lease is kept in a group of the same name in a spare zone.
// Every run reads both groups, and uses the lease that expires later.
type lockStore struct {
	MIGs
	zone, spareZone, name string
	// isDown means that the last read found the first zone down.
	isDown atomic.Bool
}

// LockGroup says where a fleet's lock is kept.
func LockGroup(f *fleet.Fleet) (project, zone, name string) {
	name = "drover-" + f.Name
	if f.GKE != nil {
		project, name = f.GKE.Project, name+"-"+f.GKE.Cluster+"-"+f.GKE.Location
	} else {
		project = f.GCE.Project
	}
	// Every region has zones b and c.
	// The zones of the fleet's groups would not do, because two versions of the file may differ in them.
	return project, f.Region() + "-b", layout.Fit(name, 63-len(lockSuffix)) + lockSuffix
}

// OpenLock returns the store of a fleet's lock. It makes no request.
func OpenLock(ctx context.Context, f *fleet.Fleet, options cloud.Options) (lock.Store, error) {
	api, err := NewCompute(ctx, options)
	s := &lockStore{spareZone: f.Region() + "-c", MIGs: MIGs{API: api, Pace: options.Pace, Region: f.Region()}}
	s.Project, s.zone, s.name = LockGroup(f)
	return s, err
}

func (s *lockStore) String() string {
	return "instance-group/" + s.name + " in " + s.Project + "/" + s.zone
}

func (*lockStore) Permissions() string {
	return "compute.instanceGroups.get, .create, .update and .delete, and compute.zoneOperations.get"
}

func (s *lockStore) Read(ctx context.Context) (lock.Entry, error) {
	entry, err := s.readIn(ctx, s.zone)
	if cloud.KindOf(err) == cloud.Unavailable && s.isUnread(ctx, s.zone) {
		s.isDown.Store(true)
		return s.readIn(ctx, s.spareZone)
	} else if err != nil {
		return entry, err
	}
	s.isDown.Store(false)
	spare, err := s.readIn(ctx, s.spareZone)
	if cloud.KindOf(err) == cloud.Unavailable && s.isUnread(ctx, s.spareZone) {
		return entry, nil
	}
	if spare.Lease.Expires.After(entry.Lease.Expires) {
		return spare, err
	}
	return entry, err
}

// isUnread reports whether the zone is down, as opposed to one request having failed.
func (s *lockStore) isUnread(ctx context.Context, zone string) bool {
	_, err := ListMIGs(ctx, s.API, s.Pace, s.Project, s.Region)
	unread, _ := UnreadZones(err) // any other failure says nothing of the zone
	return slices.Contains(unread, zone)
}

// readIn reads the lock in one zone. The entry's Version is the zone, a space and the group's fingerprint.
func (s *lockStore) readIn(ctx context.Context, zone string) (entry lock.Entry, err error) {
	what := "read " + s.String()
	group, err := cloud.Once(ctx, what, classified(what, Sender(s.API.InstanceGroups.Get(s.Project, zone, s.name))))
	if cloud.KindOf(err) == cloud.NotFound {
		return entry, nil
	} else if err != nil {
		return entry, err
	}
	_ = json.Unmarshal([]byte(leaseNote.In(group.NamedPorts)), &entry.Lease) // unreadable text counts as no lease
	entry.Version = zone + " " + group.Fingerprint
	return entry, nil
}

func (s *lockStore) Write(ctx context.Context, seen lock.Entry, lease lock.Lease) (lock.Entry, error) {
	text, err := json.Marshal(lease)
	if err != nil {
		return seen, err
	}
	if ports := leaseNote.With(nil, string(text)); seen.Version != "" {
		err = s.setPorts(ctx, seen, ports)
	} else {
		zone := s.zone
		if s.isDown.Load() {
			zone = s.spareZone
		}
		group := &compute.InstanceGroup{Name: s.name, Description: "The lock of a drover fleet. It holds no machine.", NamedPorts: ports}
		err = s.Mutate(ctx, "create "+s.String(), Sender(s.API.InstanceGroups.Insert(s.Project, zone, group).RequestId(uuid.NewString())))
	}
	if err != nil {
		return seen, err
	}
	// Google does not promise that only one of two concurrent writes passes the fingerprint check, so read the lease back.
	now, err := s.Read(ctx)
	if err == nil && now.Lease.Token != lease.Token {
		err = Conflict("write "+s.String(), errors.New("another run has written it too"))
	}
	return now, err
}

func (s *lockStore) setPorts(ctx context.Context, seen lock.Entry, ports []*compute.NamedPort) error {
	what := "write " + s.String()
	zone, fingerprint, _ := strings.Cut(seen.Version, " ")
	body := &compute.InstanceGroupsSetNamedPortsRequest{NamedPorts: ports, Fingerprint: fingerprint, ForceSendFields: []string{"NamedPorts"}}
	err := s.Mutate(ctx, what, Sender(s.API.InstanceGroups.SetNamedPorts(s.Project, zone, s.name, body).RequestId(uuid.NewString())))
	if Status(err) == http.StatusPreconditionFailed {
		return Conflict(what, errors.Unwrap(err))
	}
	return err
}

// Free clears the lease but keeps the group. A deletion cannot be conditional, so it could destroy a later holder's lease.
func (s *lockStore) Free(ctx context.Context, seen lock.Entry) error {
	return s.setPorts(ctx, seen, nil)
}

func (s *lockStore) Remove(ctx context.Context, seen lock.Entry) error {
	what := "delete " + s.String()
	if now, err := s.Read(ctx); err != nil {
		return err
	} else if now.Version != seen.Version {
		return Conflict(what, errors.New("it has changed since it was read"))
	}
	held, _, _ := strings.Cut(seen.Version, " ")
	for _, zone := range append(slicesx.Without([]string{s.zone, s.spareZone}, []string{held}), held) {
		if other, err := s.readIn(ctx, zone); zone != held && (err != nil || other.Version == "") {
			continue
		}
		if err := s.Mutate(ctx, what, Sender(s.API.InstanceGroups.Delete(s.Project, zone, s.name).RequestId(uuid.NewString()))); err != nil {
			return err
		}
	}
	return nil
}
