package check

import (
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestReadNamesWhatItWasGiven(t *testing.T) {
	const plan = `{"format_version": "1.2", "planned_values": {}, "variables": {"a": {"value": "s3cret"}}}`
	for input, want := range map[string]string{
		"":                 "is empty",
		"\xef\xbb\xbf\r\n": "is empty",
		"PK\x03\x04s3cret": "binary plan; run `terraform show -json PLAN",
		`{"version": 4, "lineage": "s3cret", "resources": []}`:                          "a state, not a plan",
		`{"format_version": "1.0", "values": {"root_module": {}}}`:                      "a state, not a plan",
		`{"format_version": "1.0"}`:                                                     "a state, not a plan",
		`{"@level": "info", "type": "version"}` + "\n" + `{"@level": "info"}`:           "log of `terraform plan -json`",
		`{"meta": {}, "encrypted_data": "s3cret", "encryption_version": "v0"}`:          "encrypted",
		"[command]/usr/bin/terraform-bin show -json\n" + plan:                           "terraform_wrapper: false",
		"Terraform will perform the following actions: s3cret":                          "not a plan in JSON",
		`{"format_version": "1.0", "valid": true}`:                                      "not a Terraform or OpenTofu plan",
		`{"format_version": "1.2", "planned_values": {}, "resource_changes": "s3cret"}`: "not a Terraform or OpenTofu plan",
		"null":                                 "not a plan in JSON",
		plan[:60]:                              "cut short",
		plan + "\n" + plan:                     "one plan at a time",
		`{"a": s3cret}`:                        "malformed at byte 7",
		`{"a":` + strings.Repeat("[", 1<<20):   "malformed",
		strings.Replace(plan, "1.2", "2.0", 1): "format_version",
		strings.Replace(plan, "{", `{"errored": true,`, 1): "planning failed",
	} {
		_, err := Read(strings.NewReader(input))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.80q: got %v, want %q", input, err, want)
		}
	}
}

func TestReadTakesWhatPowerShellWrites(t *testing.T) {
	text := planOf(change(awsGroup, "é", `["delete"]`, `{"desired_capacity": 3}`, "null")) + "\r\n"
	for _, saved := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		encoded, err := saved.NewEncoder().String(text)
		must(t, err)
		_, report := checked(t, encoded)
		wantFindings(t, report, "aws_autoscaling_group.é group-destroyed 3")
	}
}

func TestReadTakesEveryFormatBefore2(t *testing.T) {
	for _, version := range []string{"0.1", "0.2", "1.0", "1.1", "1.2", "1.9"} {
		_, report := checked(t, strings.Replace(planOf(change(awsGroup, "a", `["delete"]`, `{"desired_capacity": 3}`, "null")), "1.2", version, 1))
		wantFindings(t, report, "aws_autoscaling_group.a group-destroyed 3")
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestReadStopsAtTheLimit(t *testing.T) {
	if _, err := Read(io.MultiReader(strings.NewReader("{"), endless{})); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestUnreadableChangeIsNoAllClear(t *testing.T) {
	for _, broken := range []string{change(awsGroup, "a", `["implode"]`, "{}", "{}"), `{"address": "a", "mode": "managed", "type": "aws_autoscaling_group"}`} {
		plan, err := Read(strings.NewReader(planOf(broken)))
		must(t, err)
		if _, err := plan.Check(); err == nil {
			t.Errorf("no error for %s", broken)
		}
	}
}

func TestOddChangeIsNoAllClear(t *testing.T) {
	_, report := checked(t, strings.Replace(planOf(change(awsGroup, "a", `["delete"]`, `{"desired_capacity": 3}`, "null")), `"mode": "managed",`, "", 1))
	wantFindings(t, report, "aws_autoscaling_group.a group-destroyed 3")

	// Times two zones, this size would wrap round.
	_, report = checked(t, planOf(change(gkePool, "a", `["delete"]`, `{"node_count": "9223372036854775807", "node_locations": ["a", "b"]}`, "null")))
	if lost, known := report.MachinesLost(); known || report.Count(Error) != 1 {
		t.Errorf("%d machines are lost in %+v", lost, report)
	}
}

func TestIncompletePlanIsNoted(t *testing.T) {
	if _, report := checked(t, `{"format_version": "1.2", "planned_values": {}, "applyable": true, "complete": false}`); len(report.Notes) != 1 {
		t.Errorf("got the notes %q", report.Notes)
	}
}
