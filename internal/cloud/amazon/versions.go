package amazon

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/ptr"
)

const (
	maxDescription = 255
	shortDigest    = 8
	// fewVersions is the most versions that are cheaper to fetch one by one than by listing those of the whole account.
	fewVersions = 2
)

// Version is one version of a launch template. A nil Version is an absent one.
type Version struct {
	Ref  TemplateRef
	data types.ResponseLaunchTemplateData
	// note is nil unless the version's description holds a note of drover's.
	note *note
	// decoded, if set, is the version's document for the root device in its note. It must not be changed.
	decoded *doc.Node
}

// MachineType returns the version's own instance type, or "".
func (v *Version) MachineType() string { return string(ptr.Deref(v).data.InstanceType) }

// Spot reports whether the version itself asks for spot machines.
func (v *Version) Spot() bool {
	return ptr.Deref(ptr.Deref(v).data.InstanceMarketOptions).MarketType == types.MarketTypeSpot
}

// MaxPrice returns the version's own cap on the spot price, or "".
func (v *Version) MaxPrice() string {
	return Price(aws.ToString(ptr.Deref(ptr.Deref(ptr.Deref(v).data.InstanceMarketOptions).SpotOptions).MaxPrice))
}

// GuardsTermination reports whether only Auto Scaling can terminate the version's machines.
func (v *Version) GuardsTermination() bool {
	return aws.ToBool(ptr.Deref(v).data.DisableApiTermination)
}

// FollowsAlias reports whether EC2 looks the version's image up at each launch.
func (v *Version) FollowsAlias() bool { return aliasOf(v.image()) != "" }

// withoutImage returns the version for a platform that picks the image itself.
func (v *Version) withoutImage() *Version {
	if v == nil {
		return nil
	}
	bare := *v
	bare.data.ImageId, bare.decoded = nil, nil
	return &bare
}

func (v *Version) image() string { return aws.ToString(ptr.Deref(v).data.ImageId) }

// note is what drover records in a version's description, because versions cannot be tagged.
type note struct {
	// root is the device name of the boot disk.
	root string
	// alias is the digest of the SSM parameter that the image was pinned from.
	alias string
	// by is the digest of the name of the group that the version was written for. The claims are that group's.
	by string
	// number is the version number that drover expected this version to get, or "" in an older note. from is as in Descent.
	number, from string
	// previous is the image that the last upgrade replaced.
	previous string
	claims   doc.Claims
}

func parseNote(description string) *note {
	if !strings.HasPrefix(description, cloud.MarkVersion+" ") {
		return nil
	}
	field := func(key string) string { return cloud.MarkField(description, key) }
	return &note{
		root: field("root"), alias: field("alias"), by: field("by"), claims: doc.ParseClaims(field("claims")),
		number: field("n"), from: field("from"), previous: field("was"),
	}
}

// String may return more than fits in a description. The claims come last, so that truncation loses only some claims.
func (n note) String() string {
	optional := cloud.OptionalField("n", n.number) + cloud.OptionalField("was", n.previous) + cloud.OptionalField("from", n.from)
	return fmt.Sprintf("%s root=%s alias=%s by=%s%s claims=%s", cloud.MarkVersion, n.root, n.alias, n.by, optional, n.claims)
}

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:length]
}
