package aws

import (
	"strings"
	"time"
)

func (r *region) imageArchitecture(id string) string {
	if r.ARMImages[id] || strings.HasPrefix(id, armAliasPrefix) {
		return "arm64"
	}
	return "x86_64"
}

// knownArchitecture returns the architecture of an image that came from an SSM alias or an arm64 parameter. For any other
// image it returns "": such an id stands for one of the user's own images, which may have either architecture.
func (r *region) knownArchitecture(id string) string {
	if architecture := r.imageArchitecture(id); architecture == "arm64" || strings.HasPrefix(id, intelAliasPrefix) {
		return architecture
	}
	return ""
}

type describeImagesInput struct {
	ImageIDs []string    `query:"ImageId"`
	Filters  []ec2Filter `query:"Filter"`
}

type imageView struct {
	ImageID, Name, ImageState, ImageOwnerID, ImageType, Architecture string
	RootDeviceName, RootDeviceType, VirtualizationType               string
	CreationDate                                                     time.Time
	BlockDeviceMapping                                               []blockDevice
}

type imagesOutput struct{ ImagesSet []imageView }

var imageFields = filterFields[imageView]{
	"image-id":     func(i imageView) string { return i.ImageID },
	"name":         func(i imageView) string { return i.Name },
	"state":        func(i imageView) string { return i.ImageState },
	"architecture": func(i imageView) string { return i.Architecture },
}

func (r *region) describeImages(in describeImagesInput) (*imagesOutput, error) {
	const rootDevice = "/dev/xvda"
	var images []imageView
	for _, id := range mentioned(in.ImageIDs, in.Filters, "image-id") {
		if !strings.HasPrefix(id, "ami-") {
			return nil, badRequest("InvalidAMIID.Malformed", `Invalid id: %q (expecting "ami-...")`, id)
		}
		images = append(images, imageView{
			ImageID: id, Name: "sandbox-" + id, ImageState: "available", ImageOwnerID: accountID, ImageType: "machine",
			Architecture: r.knownArchitecture(id), RootDeviceName: rootDevice, RootDeviceType: "ebs",
			VirtualizationType: "hvm", CreationDate: aliasesPublished,
			BlockDeviceMapping: []blockDevice{{rootDevice, &volume{VolumeType: "gp3", VolumeSize: new(8)}}},
		})
	}
	images, err := applyFilters(images, in.Filters, imageFields, nil)
	return &imagesOutput{images}, err
}

// mentioned returns the ids that a request names, either directly or in the filter idFilter. It skips filter values with wildcards.
func mentioned(ids []string, filters []ec2Filter, idFilter string) []string {
	for _, filter := range filters {
		if filter.Name == idFilter {
			ids = append(ids, where(filter.Values, func(v string) bool { return !strings.ContainsAny(v, "*?") })...)
		}
	}
	return sortedSet(ids)
}
