// Package version says which drover this is.
package version

import (
	_ "embed"
	"runtime/debug"
	"strings"
)

// stamped is set by the linker; see .goreleaser.yaml.
var stamped string

// next is the release that the source is on its way to. Raise it after tagging one.
//
//go:embed next
var next string

// String returns the stamp of a release archive, else the Go tool's word, else the coming release.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return fromModule(info.Main.Version)
	}
	return fromModule("")
}

// fromModule improves on a module version where no tag is behind it.
func fromModule(module string) string {
	unreleased := strings.TrimSpace(next) + "-dev"
	if timeAndCommit, untagged := strings.CutPrefix(module, "v0.0.0-"); untagged {
		_, commit, _ := strings.Cut(timeAndCommit, "-")
		return unreleased + ".g" + commit
	}
	if strings.HasPrefix(module, "v") {
		return module
	}
	return unreleased
}
