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
	// fewVersions are cheaper to fetch one by one than with the whole account's.
	fewVersions = 2
)

// Version is one version of a launch template. A nil Version is an absent one.
type Version struct {
	Ref  TemplateRef
	data types.ResponseLaunchTemplateData
	// note is nil if drover had no hand in the version.
	note *note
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
	bare.data.ImageId = nil
	return &bare
}

func (v *Version) image() string { return aws.ToString(ptr.Deref(v).data.ImageId) }

// note is what drover writes in a version's description, as versions take no tags.
type note struct {
	// root is the device name of the boot disk.
	root string
	// alias is the digest of the SSM parameter that the image was pinned from.
	alias string
	// by is the digest of the name of the group whose claims these are.
	by string
	// number is the version that it was written for, if it says. from is as in Descent.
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

// String may be longer than a description. The claims come last, so that a cut costs only some of them.
func (n note) String() string {
	optional := cloud.OptionalField("n", n.number) + cloud.OptionalField("was", n.previous) + cloud.OptionalField("from", n.from)
	return fmt.Sprintf("%s root=%s alias=%s by=%s%s claims=%s", cloud.MarkVersion, n.root, n.alias, n.by, optional, n.claims)
}

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:length]
}
