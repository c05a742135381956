package gke

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// offeredVersions are newest first.
var offeredVersions = []string{"1.36.0-gke.1000000", defaultVersion, "1.34.4-gke.1000000", "1.33.8-gke.1000000", "1.32.11-gke.1000000"}

// mostSkew is how many minor versions nodes may be behind the control plane.
const mostSkew = 2

type channelDoc struct {
	Channel        string   `json:"channel"`
	DefaultVersion string   `json:"defaultVersion"`
	ValidVersions  []string `json:"validVersions"`
}

func (*Service) getServerConfig(request) (wire.Reply, error) {
	return struct {
		DefaultClusterVersion string       `json:"defaultClusterVersion"`
		ValidNodeVersions     []string     `json:"validNodeVersions"`
		ValidMasterVersions   []string     `json:"validMasterVersions"`
		DefaultImageType      string       `json:"defaultImageType"`
		ValidImageTypes       []string     `json:"validImageTypes"`
		Channels              []channelDoc `json:"channels"`
	}{defaultVersion, offeredVersions, offeredVersions, imageCOS, imageTypes, []channelDoc{
		{"RAPID", offeredVersions[0], offeredVersions}, {"REGULAR", defaultVersion, offeredVersions[1:]}, {"STABLE", offeredVersions[2], offeredVersions[2:]},
	}}, nil
}

var versionPattern = regexp.MustCompile(`^1\.[0-9]+(\.[0-9]+(-gke\.[0-9]+)?)?$`)

// masterVersion accepts any well-formed version, so that a test can simulate a cluster on a version that GKE has withdrawn.
func (c *cluster) masterVersion(wanted string) (string, error) {
	if wanted == "-" || wanted == "latest" {
		return c.Version, nil
	}
	if !versionPattern.MatchString(wanted) {
		return "", invalid("Version %q is unsupported.", wanted)
	}
	return wanted, nil
}

// nodeVersion resolves a version or an alias, such as "latest" or "1.34", to the control plane's version or an offered one.
func (c *cluster) nodeVersion(wanted string) (string, error) {
	versions := append([]string{c.Version}, offeredVersions...)
	i := slices.IndexFunc(versions, func(v string) bool {
		return wanted == "-" || wanted == "latest" || v == wanted || strings.HasPrefix(v, wanted+".") || strings.HasPrefix(v, wanted+"-")
	})
	switch {
	case i < 0:
		return "", invalid("Node version %q is unsupported.", wanted)
	case minorOf(versions[i]) > minorOf(c.Version) || minorOf(c.Version)-minorOf(versions[i]) > mostSkew:
		return "", invalid("Node version %q must not be newer than master version %q, or more than %d minor versions older.", versions[i], c.Version, mostSkew)
	}
	return versions[i], nil
}

func minorOf(version string) int {
	minor, _ := strconv.Atoi(strings.Split(version, ".")[1]) // it has matched versionPattern
	return minor
}
