package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyBlankKeysAreGaps(t *testing.T) {
	for text, tolerated := range map[string]bool{
		"aws: {region: us-east-1}\ngroups: [{name: g, size: 1, zones: null}]":                        true,
		"gce: {project: null, region: null}\ngroups: [{name: g, size: 1, zones: [us-west1-a]}]":      true,
		"aws: {region: us-east-1}\ndefaults: {zones: }\ngroups: [{name: g, size: 1}]":                true,
		"aws: {region: }\ngroups: [{name: 2x.large, size: 1, zones: [a], kops: {imported: true}}]":   true,
		"aws: {region: us-east-1}\ngroups: [{name: g, size: 1}]":                                     false,
		"aws: {region: us-east-1}\ngroups: [{name: g, size: 1, zones: []}]":                          false,
		"aws: {}\ngroups: [{name: g, size: 1, zones: [us-east-1a]}]":                                 false,
		"aws: {region: us-east-1}\ngroups: [{name: 2x.large, size: 1, zones: [us-east-1a]}]":         false,
		"aws: {region: us-east-1}\ngroups: [{name: null, size: 1, zones: , kops: {imported: true}}]": false,
	} {
		_, report := Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\n"+text)
		if !report.Failed() {
			t.Errorf("plan would take:\n%s", text)
		}
		if report.TolerateGaps(); report.Failed() == tolerated {
			t.Errorf("%s\ngives %v", text, report.Diagnostics())
		}
	}
}

func TestForeignFilesKeepTheLastOfARepeatedKey(t *testing.T) {
	documents, report := ReadForeign("-", strings.NewReader("---\n---\na: 1\nb: &x 2\na: *x\n"))
	if report.Failed() || len(report.Diagnostics()) != 1 || len(documents) != 1 || documents[0].Text("a") != "2" {
		t.Error(documents, report.Diagnostics())
	}
}

func TestForeignDocumentsAreBoundedTogether(t *testing.T) {
	document := "---\nk0: &k0 [x]\n"
	for i := range 5 {
		document += fmt.Sprintf("k%d: &k%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*k%d,", i), 10))
	}
	for copies, refused := range map[int]bool{1: false, 20: true} {
		if _, report := ReadForeign("-", strings.NewReader(strings.Repeat(document, copies))); report.Failed() != refused {
			t.Errorf("%d documents: %v", copies, report.Diagnostics())
		}
	}
}
