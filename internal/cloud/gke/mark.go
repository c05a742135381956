package gke

import (
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

// A pool has no description, so drover's notes on it are resource labels.
const (
	labelFleet      = "drover-fleet"
	labelGroup      = "drover-group"
	labelSlot       = "drover-slot"
	labelGeneration = "drover-generation"
	// labelOrigin is "adopted" on a pool that descends from an adopted one.
	labelOrigin = "drover-origin"
	// labelPolicy stores the location policy that a pool inherited, which GKE cannot hold until autoscaling is on.
	labelPolicy = "drover-location-policy"
	// labelClaims is followed by an index. The claims are split over several labels, because a label's value is short.
	labelClaims = "drover-claims-"

	maxLabelValue = 63
)

func markLabels(m cloud.Mark) fleet.Labels {
	return fleet.Labels{labelFleet: m.Fleet, labelGroup: m.Group, labelSlot: m.Slot, labelGeneration: strconv.Itoa(m.Generation)}
}

func markOf(labels fleet.Labels) cloud.Mark {
	return cloud.ReadMark(labels[labelFleet], labels[labelGroup], labels[labelSlot], labels[labelGeneration])
}

// isNote reports whether a resource label is one of drover's own.
func isNote(key string) bool {
	return slices.Contains([]string{labelFleet, labelGroup, labelSlot, labelGeneration, labelOrigin, labelPolicy}, key) || strings.HasPrefix(key, labelClaims)
}

func readClaims(labels fleet.Labels) doc.Claims {
	var text strings.Builder
	for i := 0; labels[labelClaims+strconv.Itoa(i)] != ""; i++ {
		text.WriteString(labels[labelClaims+strconv.Itoa(i)])
	}
	decoded, err := google.NameEncoding.DecodeString(text.String())
	if err != nil {
		return doc.Claims{} // without claims, drover removes nothing
	}
	return doc.ParseClaims(string(decoded))
}

// writeClaims replaces the claims in a pool's resource labels.
func writeClaims(labels *doc.Node, claims doc.Claims) {
	for _, key := range labels.Names() {
		if strings.HasPrefix(key, labelClaims) {
			labels.Remove(key)
		}
	}
	text := google.NameEncoding.EncodeToString([]byte(claims.String()))
	for i, chunk := range slices.Collect(slices.Chunk([]byte(text), maxLabelValue)) {
		labels.Set(doc.Text(string(chunk)), labelClaims+strconv.Itoa(i))
	}
}
