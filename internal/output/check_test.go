package output

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/check"
)

func manyFindings(n int) Check {
	var c Check
	for i := range n {
		address := fmt.Sprintf("aws_autoscaling_group.a[%d]", i)
		c.Findings = append(c.Findings, check.Finding{Rule: check.Rules[0], Address: address, Cause: address, Message: "Why.", Fix: "How."})
	}
	return c
}

func TestCheckMarkdownFitsAComment(t *testing.T) {
	text := manyFindings(5000).Markdown()
	leftOut := fmt.Sprintf("Left out to fit a comment: %d findings.", 5000-strings.Count(text, "| error |"))
	if len(text) > 65_536 || !strings.Contains(text, leftOut) {
		t.Errorf("got %d bytes that end in %q", len(text), text[len(text)-200:])
	}
}

func TestInstancesOfOneBlockAreAlertsOfTheirOwn(t *testing.T) {
	results := manyFindings(2).SARIF("1", func(check.Finding) check.Position { return check.Position{File: "main.tf", Line: 1} }).Runs[0].Results
	if results[0].Fingerprints == results[1].Fingerprints {
		t.Errorf("both have the fingerprint %v", results[0].Fingerprints)
	}
}
