package google

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/suggest"
)

// NameRule describes, for error messages, the syntax that IsName checks.
const NameRule = "1 to 63 lower-case letters, digits and hyphens, starting with a letter and not ending in a hyphen"

// Google's limits.
const (
	maxLabels        = 64
	maxNetworkTags   = 64
	maxMetadataValue = 256 << 10
	maxMetadata      = 512_000
)

// Patterns with large repeat counts take milliseconds to compile, so they are compiled on first use.
var (
	namePattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`) })
	projectPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([-a-z0-9.]+:)?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	})
	machineTypePattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)+$`)
	metadataKeyPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-_a-zA-Z0-9]{1,128}$`) })

	labelKeyPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{Ll}\p{Lo}][-_\p{Ll}\p{Lo}\p{N}]{0,62}$`) })
	labelValuePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-_\p{Ll}\p{Lo}\p{N}]{0,63}$`) })
)

// IsName reports whether the text can name a Compute resource.
func IsName(text string) bool { return namePattern().MatchString(text) }

// IsProject reports whether the text can be a project's id.
func IsProject(text string) bool { return projectPattern().MatchString(text) }

// CheckProject checks the project of a platform block.
func CheckProject(project string, block fleet.Source, r *fleet.Report) {
	if block.Has("project") && !IsProject(project) {
		r.Errorf(block.At("project"), "%q is not a project id", suggest.Clip(project))
	}
}

// CheckMachineTypes checks that a group's machine types are bare names.
func CheckMachineTypes(g *fleet.Group, r *fleet.Report) {
	for i, machineType := range g.MachineTypes {
		if !machineTypePattern.MatchString(machineType) {
			r.Errorf(g.Source.At("machineTypes").Index(i), "%q is not a Google machine type; one looks like n2-standard-4", suggest.Clip(machineType))
		}
	}
}

// CheckServiceAccount checks an account's address.
func CheckServiceAccount(account string, at fleet.Source, r *fleet.Report) {
	if account != "" && account != "default" && !strings.Contains(account, "@") {
		r.Errorf(at, "serviceAccount must be an account's address, or default")
	}
}

// CheckNetworkTags checks the number and syntax of network tags.
func CheckNetworkTags(tags []string, at fleet.Source, r *fleet.Report) {
	if len(tags) > maxNetworkTags {
		r.Errorf(at, "a machine has at most %d network tags", maxNetworkTags)
	}
	for i, tag := range tags {
		if !IsName(tag) {
			r.Errorf(at.Index(i), "a network tag is %s", NameRule)
		}
	}
}

// CheckLabels checks the number and syntax of resource labels.
func CheckLabels(labels fleet.Labels, at fleet.Source, r *fleet.Report) {
	if len(labels) > maxLabels {
		r.Errorf(at, "Google takes at most %d tags", maxLabels)
	}
	const rule = "at most 63 lower-case letters, digits, '-' and '_'"
	for _, key := range labels.Keys() {
		if !labelKeyPattern().MatchString(key) {
			r.Errorf(at.At(key).Key(), "tag key %q is not valid at Google: %s, starting with a letter", suggest.Clip(key), rule)
		} else if !labelValuePattern().MatchString(labels[key]) {
			r.Errorf(at.At(key), "tag value %q is not valid at Google: %s", suggest.Clip(labels[key]), rule)
		}
	}
}

// CheckMetadata checks instance metadata. Its errors never quote a value, which may be secret.
func CheckMetadata(items fleet.Labels, source func(key string) fleet.Source, r *fleet.Report) {
	total := 0
	for _, key := range items.Keys() {
		size := len(items[key])
		switch total += len(key) + size; {
		case !metadataKeyPattern().MatchString(key):
			r.Errorf(source(key), "metadata key %q must be 1 to 128 letters, digits, '-' and '_'", suggest.Clip(key))
		case size > maxMetadataValue:
			r.Errorf(source(key), "this is %d bytes, and Google takes at most %d in a metadata value", size, maxMetadataValue)
		case !utf8.ValidString(items[key]):
			r.Errorf(source(key), "Google's metadata is text, and this is not UTF-8; encode it as base64")
		case total > maxMetadata:
			r.Errorf(source(key), "metadata and user data come to more than the %d bytes that Google takes", maxMetadata)
			return
		}
	}
}
