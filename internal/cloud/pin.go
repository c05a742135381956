package cloud

import "fmt"

// ImageMove says what to do with the images that were pinned from a family or an alias.
type ImageMove int

// The moves.
const (
	KeepImages ImageMove = iota
	// UpgradeImages moves each pin to the image that its family or alias gives now.
	UpgradeImages
	// PreviousImages moves each pin back to the image that the last upgrade replaced.
	PreviousImages
)

// NoPreviousImage is the warning for a pin that PreviousImages leaves as it is.
func NoPreviousImage(pinned string) string {
	return fmt.Sprintf("--previous-images leaves image %s, since no upgrade to it is on record", pinned)
}

// OtherImage is the warning for a pin whose family or alias now gives another image. how is a word such as "newer".
func OtherImage(image, how, pinned string) string {
	return fmt.Sprintf("image %s is %s than the pinned %s; --upgrade-images moves to it", image, how, pinned)
}
