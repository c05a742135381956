package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	tfjson "github.com/hashicorp/terraform-json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest plan that Read accepts.
const MaxBytes = 512 << 20

// ErrTooLarge is the error for a plan that is larger than MaxBytes.
var ErrTooLarge = fmt.Errorf("the plan is larger than %d MiB; plan a part of it with -target", MaxBytes>>20)

const howToPlan = "run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json` (or the same with tofu)"

// Plan is the output of `terraform show -json`. Unlike tfjson.Plan, it keeps values as raw JSON. Only those of the few
// resources that matter are decoded later.
type Plan struct {
	FormatVersion string                         `json:"format_version"`
	Errored       bool                           `json:"errored"`
	Complete      *bool                          `json:"complete"`
	Variables     map[string]tfjson.PlanVariable `json:"variables"`
	PlannedValues *struct{}                      `json:"planned_values"`
	Changes       []plannedChange                `json:"resource_changes"`
	Drift         []plannedChange                `json:"resource_drift"`
	PriorState    struct {
		Values struct {
			Root stateModule `json:"root_module"`
		} `json:"values"`
	} `json:"prior_state"`
	Configuration struct {
		Root configModule `json:"root_module"`
	} `json:"configuration"`
}

type plannedChange struct {
	tfjson.ResourceChange
	Change json.RawMessage `json:"change"`
}

type stateModule struct {
	Resources []struct {
		Address    string              `json:"address"`
		Mode       tfjson.ResourceMode `json:"mode"`
		Type       string              `json:"type"`
		DeposedKey string              `json:"deposed_key"`
		Values     json.RawMessage     `json:"values"`
	} `json:"resources"`
	Children []stateModule `json:"child_modules"`
}

// Read reads a plan. Its errors never quote the input, which may hold secrets.
func Read(r io.Reader) (*Plan, error) {
	limited := &io.LimitedReader{R: r, N: MaxBytes + 1}
	data, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	switch {
	case limited.N == 0:
		return nil, ErrTooLarge
	case err != nil:
		return nil, err
	}
	var plan Plan
	if err := json.Unmarshal(data, &plan); err != nil || plan.FormatVersion == "" || plan.PlannedValues == nil && plan.Changes == nil && !plan.Errored {
		return nil, notAPlan(bytes.TrimSpace(data), err)
	}
	if (&tfjson.Plan{FormatVersion: plan.FormatVersion}).Validate() != nil {
		return nil, fmt.Errorf("the plan's format_version is not one that this drover reads (%s)", tfjson.PlanFormatVersionConstraints)
	}
	if plan.Errored {
		return nil, errors.New("planning failed, so this plan is incomplete and cannot be applied; fix its errors and plan again")
	}
	return &plan, nil
}

// notAPlan returns an error that says what the input is instead of a plan, such as a state file.
func notAPlan(data []byte, cause error) error {
	var first struct {
		Level         string    `json:"@level"`
		Lineage       string    `json:"lineage"`
		Encryption    string    `json:"encryption_version"`
		FormatVersion string    `json:"format_version"`
		Valid         *bool     `json:"valid"`
		PlannedValues *struct{} `json:"planned_values"`
	}
	firstErr := json.NewDecoder(bytes.NewReader(data)).Decode(&first)
	syntax, malformed := errors.AsType[*json.SyntaxError](cause)
	switch {
	case len(data) == 0:
		return errors.New("the input is empty; " + howToPlan)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return errors.New("this is a binary plan; run `terraform show -json PLAN > plan.json` (or `tofu show -json`) on it, and check that")
	case bytes.HasPrefix(data, []byte("[command]")):
		return errors.New("the setup action's wrapper has written its log into the plan; set `terraform_wrapper: false` (or `tofu_wrapper: false`)")
	case first.Level != "":
		return errors.New("this is the log of `terraform plan -json`, which holds no sizes; " + howToPlan)
	case first.Lineage != "", cause == nil && first.FormatVersion != "" && first.Valid == nil:
		return errors.New("this is a state, not a plan; " + howToPlan)
	case first.Encryption != "":
		return errors.New("this is an encrypted plan; run `tofu show -json PLAN > plan.json` on it, and check that")
	case data[0] != '{':
		return errors.New("this is not a plan in JSON; " + howToPlan)
	case errors.Is(firstErr, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short; " + howToPlan)
	case malformed && first.PlannedValues != nil:
		return fmt.Errorf("more follows the plan, at byte %d; check one plan at a time", syntax.Offset)
	case malformed:
		return fmt.Errorf("the JSON is malformed at byte %d; %s", syntax.Offset, howToPlan)
	}
	return errors.New("this JSON is not a Terraform or OpenTofu plan; " + howToPlan)
}
