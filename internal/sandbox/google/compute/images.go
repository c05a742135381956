package compute

import (
	"regexp"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// Every image and family exists. Only the images that clients insert are
// stored; any other is worked out from its name.

// mentionedAt is the creation time of every resource that exists only because a request named it.
var mentionedAt = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

var datedImagePattern = regexp.MustCompile(`^(.+)-v[0-9]{8}$`)

type image struct {
	record
	Spec imageSpec `json:"spec"`
	// Order tells apart images that were inserted at the same instant.
	Order uint64 `json:"order"`
}

type imageDoc struct {
	identity
	imageSpec
	Status string `json:"status,omitempty"`
}

type imageSpec struct {
	Description     string            `json:"description,omitempty"`
	Family          string            `json:"family,omitempty"`
	DiskSizeGB      wire.Int64        `json:"diskSizeGb,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Architecture    wire.Opaque       `json:"architecture,omitempty"`
	GuestOSFeatures wire.Opaque       `json:"guestOsFeatures,omitempty"`
	Licenses        wire.Opaque       `json:"licenses,omitempty"`
	RawDisk         wire.Opaque       `json:"rawDisk,omitempty"`
	SourceDisk      wire.Opaque       `json:"sourceDisk,omitempty"`
	SourceImage     wire.Opaque       `json:"sourceImage,omitempty"`
	SourceSnapshot  wire.Opaque       `json:"sourceSnapshot,omitempty"`
	SourceType      wire.Opaque       `json:"sourceType,omitempty"`
}

func (i *image) render() imageDoc {
	doc := imageDoc{identity: i.identity("image"), imageSpec: i.Spec, Status: "READY"}
	if doc.DiskSizeGB == 0 {
		doc.DiskSizeGB = 10
	}
	// Google's public images state their architecture. A user's image that was only mentioned states none, as it could have either.
	if doc.Architecture == nil && strings.Contains(i.Ref.name, "arm64") {
		doc.Architecture = wire.Opaque(`"ARM64"`)
	} else if doc.Architecture == nil && strings.HasSuffix(i.Ref.project, "-cloud") {
		doc.Architecture = wire.Opaque(`"X86_64"`)
	}
	return doc
}

func (s *Service) getImage(req request) (wire.Reply, error) {
	if i, ok := s.images.get(req.ref); ok {
		return i.render(), nil
	}
	i := &image{record: mentioned(req.ref)}
	if match := datedImagePattern.FindStringSubmatch(req.ref.name); match != nil {
		i.Spec.Family = match[1]
	}
	return i.render(), checkName("image", req.ref.name)
}

func (s *Service) getImageFromFamily(req request) (wire.Reply, error) {
	family := req.ref.name
	const longestStem = 63 - len("-v20060102")
	stem := strings.TrimRight(family[:min(len(family), longestStem)], "-")
	newest := &image{record: mentioned(req.ref.named(stem + mentionedAt.Format("-v20060102"))), Spec: imageSpec{Family: family}}
	for _, i := range s.images.under(req.ref.scopePath()+"/", "") {
		if i.Spec.Family == family && i.Order > newest.Order {
			newest = i
		}
	}
	return newest.render(), checkName("family", family)
}

func (s *Service) listImages(req request) (wire.Reply, error) {
	return list(s, req, listing[*image, imageDoc]{table: &s.images, kind: "image", render: (*image).render})
}

func (s *Service) insertImage(req request) (outcome, error) {
	doc, err := wire.Decode[imageDoc](req.body)
	r := req.ref.named(doc.Name)
	if err := firstError(err, s.images.checkFree(r)); err != nil {
		return outcome{}, err
	}
	if doc.Family != "" {
		if err := checkName("resource.family", doc.Family); err != nil {
			return outcome{}, err
		}
	}
	i := &image{record: s.newRecord(r), Spec: doc.imageSpec}
	i.Order = s.serial
	s.images.put(i)
	return outcome{target: i.record}, nil
}
