package output

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/check"
)

// SARIF is a log in SARIF 2.1.0, with the parts that GitHub code scanning reads.
type SARIF struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifRule struct {
	ID       string    `json:"id"`
	Short    sarifText `json:"shortDescription"`
	Full     sarifText `json:"fullDescription"`
	Help     sarifText `json:"help"`
	Defaults struct {
		Level check.Severity `json:"level"`
	} `json:"defaultConfiguration"`
}

type sarifResult struct {
	RuleID       string           `json:"ruleId"`
	RuleIndex    int              `json:"ruleIndex"`
	Level        check.Severity   `json:"level"`
	Message      sarifText        `json:"message"`
	Locations    [1]sarifLocation `json:"locations"`
	Fingerprints struct {
		Primary string `json:"primaryLocationLineHash"`
	} `json:"partialFingerprints"`
	Properties struct {
		MachinesLost *int `json:"machinesLost"`
	} `json:"properties"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
	Logical [1]struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	} `json:"logicalLocations"`
}

// In a SARIF message, brackets make a link and braces a placeholder.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

// SARIF returns the findings for code scanning, which needs a source line for each. locate supplies that line.
func (c Check) SARIF(version string, locate func(check.Finding) check.Position) SARIF {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver.Name, run.Tool.Driver.Version = "drover", version
	for _, rule := range check.Rules {
		described := sarifRule{
			ID: rule.ID, Short: sarifText{rule.Summary}, Full: sarifText{rule.Summary + "."},
			Help: sarifText{rule.Summary + ". Each result gives its own fix, and drover's docs/guides/check.md explains the rule."},
		}
		described.Defaults.Level = rule.Severity
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, described)
	}
	for _, f := range c.Findings {
		run.Results = append(run.Results, sarifResultOf(f, locate(f)))
	}
	return SARIF{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}}
}

func sarifResultOf(f check.Finding, at check.Position) sarifResult {
	result := sarifResult{RuleID: f.Rule.ID, RuleIndex: slices.Index(check.Rules, f.Rule), Level: f.Rule.Severity}
	result.Message.Text = sarifEscaper.Replace(fmt.Sprintf("%s: %s. %s Fix: %s", Plain(f.Address), lossOf(f), f.Message, f.Fix))
	result.Properties.MachinesLost = orNull(f.MachinesLost())
	// The instances of one block share a source line. A fingerprint of the address keeps their alerts separate.
	result.Fingerprints.Primary = fmt.Sprintf("%.8x:1", sha256.Sum256([]byte(f.Address)))

	file := url.URL{Path: filepath.ToSlash(at.File)}
	if filepath.IsAbs(at.File) {
		file.Scheme = "file"
	}
	location := &result.Locations[0]
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = file.String(), at.Line
	location.Logical[0].Name, location.Logical[0].Kind = f.Address, "resource"
	return result
}
