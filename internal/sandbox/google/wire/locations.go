package wire

import (
	"regexp"
	"strings"
)

var (
	regionPattern = regexp.MustCompile(`^[a-z]+(-[a-z]+)+[0-9]+$`)
	zonePattern   = regexp.MustCompile(`^[a-z]+(-[a-z]+)+[0-9]+-[a-z][a-z0-9]*$`)
)

// IsRegion reports whether name is spelt like a region.
func IsRegion(name string) bool { return regionPattern.MatchString(name) }

// IsZone reports whether name is spelt like a zone.
func IsZone(name string) bool { return zonePattern.MatchString(name) }

// RegionOf returns the region that a zone is in.
func RegionOf(zone string) string {
	return zone[:max(strings.LastIndexByte(zone, '-'), 0)]
}

// DefaultZones returns the three zones that a region uses when none are named.
func DefaultZones(region string) []string {
	if region == "us-east1" || region == "europe-west1" { // these have no zone a
		return []string{region + "-b", region + "-c", region + "-d"}
	}
	return []string{region + "-a", region + "-b", region + "-c"}
}
