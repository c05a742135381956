package aws

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

const (
	customAMI = "CUSTOM"
	// lastOfAL2 is the last Kubernetes minor version that has Amazon Linux 2 images.
	lastOfAL2 = 32
)

// nodeImage is everything about a node group's machines that a roll can change.
type nodeImage struct {
	Version, Release string
	Template         *nodeTemplate `json:",omitempty"`
	// Data is what EKS puts in its own launch template.
	Data *query.Tree
}

var (
	validAMIType      = regexp.MustCompile(`^(AL2|AL2023|BOTTLEROCKET|WINDOWS_(CORE|FULL)_\d+)_(x86_64|ARM_64)(_[A-Z_]+)?$`)
	kubernetesVersion = regexp.MustCompile(`^1\.(\d{1,3})$`)
)

// minorVersion returns the minor number of a Kubernetes version such as "1.34", or 0 for any other text.
func minorVersion(version string) int {
	match := kubernetesVersion.FindStringSubmatch(version)
	if match == nil {
		return 0
	}
	minor, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
	return minor
}

// firstRelease returns the value that a release_version parameter has until PutParameter replaces it.
func firstRelease(parameterName string) string {
	version := clusterVersion
	for part := range strings.SplitSeq(parameterName, "/") {
		if minorVersion(part) > 0 {
			version = part
		}
	}
	return version + ".0-" + aliasesPublished.Format("20060102")
}

// newestRelease returns the latest release for a Kubernetes version. All AMI types share the default type's parameter.
func (r *region) newestRelease(version string) string {
	return r.parameter("/aws/service/eks/optimized-ami/" + version + "/amazon-linux-2023/x86_64/standard/recommended/release_version").Value
}

// userTemplate resolves the launch template that a request names, if any.
func (r *region) userTemplate(ref *nodeTemplate) (*nodeTemplate, *templateVersion, error) {
	if ref == nil {
		return nil, &templateVersion{Data: &query.Tree{}}, nil
	}
	t, err := r.findTemplate(templateKey{ref.ID, ref.Name})
	if err != nil {
		return nil, nil, invalidParameter("%v", err)
	}
	v, err := t.findVersion(ref.Version)
	if err != nil {
		return nil, nil, invalidParameter("%v", err)
	}
	return &nodeTemplate{t.ID, t.Name, strconv.Itoa(v.Number)}, v, nil
}

// firstImage fills in the defaults of a new node group that depend on its launch
// template, and returns what its machines start from.
func (r *region) firstImage(s *nodegroupSpec) (nodeImage, error) {
	_, v, err := r.userTemplate(s.LaunchTemplate)
	if err != nil {
		return nodeImage{}, err
	}
	data := v.data()
	switch {
	case s.LaunchTemplate == nil:
		s.DiskSize = cmp.Or(s.DiskSize, new(20))
	case s.DiskSize != nil:
		return nodeImage{}, invalidParameter("Disk size must be specified within the launch template.")
	case s.RemoteAccess != nil:
		return nodeImage{}, invalidParameter("Remote access configuration cannot be specified with a launch template.")
	}
	if data.ImageID != "" {
		s.AMIType = cmp.Or(s.AMIType, customAMI)
	}
	s.AMIType = cmp.Or(s.AMIType, "AL2023_x86_64_STANDARD")
	if len(s.InstanceTypes) == 0 && data.InstanceType == "" {
		s.InstanceTypes = []string{"t3.medium"}
	}
	return r.imageFor(*s, s.LaunchTemplate, s.Version, s.ReleaseVersion)
}

// imageFor checks a template and versions against a node group's immutable settings, and returns the resulting image. An
// empty version means the cluster's version, and an empty release means the newest release of that version.
func (r *region) imageFor(s nodegroupSpec, ref *nodeTemplate, version, release string) (nodeImage, error) {
	ref, v, err := r.userTemplate(ref)
	if err != nil {
		return nodeImage{}, err
	}
	data := v.data()
	if fault := cmp.Or(nodeTemplateFault(data), s.conflictWith(data)); fault != "" {
		return nodeImage{}, invalidParameter("%s", fault)
	}
	image := nodeImage{Version: cmp.Or(version, clusterVersion), Template: ref, Data: v.Data}
	if s.AMIType == customAMI {
		if version != "" || release != "" {
			return nodeImage{}, invalidParameter("You cannot specify version or releaseVersion when the launch template has an image id.")
		}
		image.Release = data.ImageID
		return image, nil
	}
	// Guess: a new node group may be older than its cluster, which the API reference rules out.
	if minor := minorVersion(image.Version); minor == 0 || minor > minorVersion(clusterVersion) {
		return nodeImage{}, invalidParameter("Nodegroup Kubernetes version %s is not valid for a cluster of version %s.", image.Version, clusterVersion)
	}
	if strings.HasPrefix(s.AMIType, "AL2_") && minorVersion(image.Version) > lastOfAL2 {
		return nodeImage{}, invalidParameter("AMI Type %s is only supported for kubernetes versions 1.%d or earlier.", s.AMIType, lastOfAL2)
	}
	image.Release = cmp.Or(release, r.newestRelease(image.Version))
	if s.amazonLinux() && !strings.HasPrefix(image.Release, image.Version+".") {
		return nodeImage{}, invalidParameter("Requested release version %s is not valid for kubernetes version %s.", image.Release, image.Version)
	}
	image.Data = withImage(v.Data, r.parameter("/eks/"+s.architecture()+"/"+s.AMIType+"/"+image.Release).Value)
	if ref == nil {
		hops := "2"
		if strings.HasPrefix(s.AMIType, "AL2023") {
			hops = "1"
		}
		image.Data.Set("MetadataOptions", &query.Tree{Fields: map[string]*query.Tree{"HttpPutResponseHopLimit": {Value: hops}}})
	}
	return image, nil
}

func (s nodegroupSpec) amazonLinux() bool { return strings.HasPrefix(s.AMIType, "AL2") }

func (s nodegroupSpec) architecture() string {
	if strings.Contains(s.AMIType, "ARM_64") {
		return "arm64"
	}
	return "x86_64"
}

// nodeTemplateFault returns why EKS refuses the template data for any node group, or "".
func nodeTemplateFault(data templateData) string {
	hasSubnet := slices.ContainsFunc(data.NetworkInterfaces, func(n networkInterface) bool { return n.SubnetID != "" })
	switch {
	case data.IamInstanceProfile != nil:
		return "The launch template should not specify an instance profile. The noderole in your request will be used to construct an instance profile."
	case hasSubnet:
		return "The launch template should not specify a subnet."
	case data.spot():
		return "The launch template should not specify instance market options."
	case data.exposesTags():
		// EKS tags every node with a key that contains a slash, which instance metadata does not allow.
		return metadataTagFault([]string{"kubernetes.io/cluster/"})
	case data.HibernationOptions.Configured:
		return "The launch template should not specify hibernation."
	}
	return data.launchFault()
}

// conflictWith says why this node group cannot use the data, or "".
func (s nodegroupSpec) conflictWith(data templateData) string {
	userData, _ := base64.StdEncoding.DecodeString(data.UserData) // EC2 checked it.
	switch custom := s.AMIType == customAMI; {
	case (s.CapacityType == "CAPACITY_BLOCK") != (data.InstanceMarketOptions.MarketType == "capacity-block"):
		return "The capacityType CAPACITY_BLOCK and the market type capacity-block need each other."
	case custom && data.ImageID == "":
		return "The amiType CUSTOM needs a launch template with an image id."
	case !custom && data.ImageID != "":
		return "You cannot specify an AMI Type other than CUSTOM, when specifying an image id in your launch template."
	case !custom && !validAMIType.MatchString(s.AMIType):
		return "The amiType '" + s.AMIType + "' is not valid."
	case (len(s.InstanceTypes) > 0) == (data.InstanceType != ""):
		return "Specify instance types either in the launch template or in the API request, but not both."
	case s.amazonLinux() && len(userData) > 0 && !strings.Contains(strings.ToLower(string(userData)), "multipart/mixed"):
		// Guess: the real service may find this out only after it has accepted the request.
		return "User data was not in the MIME multipart format."
	}
	names := s.InstanceTypes
	if len(names) == 0 {
		names = []string{data.InstanceType}
	}
	for _, name := range names {
		if t, known := parseInstanceType(name); !known || s.AMIType != customAMI && t.architecture != s.architecture() {
			return "[" + name + "] is not a valid instance type for requested amiType " + s.AMIType
		}
	}
	return ""
}
