// Package saved stores what a plan showed, and checks that a later plan stays within it. Applying a saved plan reads the cloud and plans
// again. So a saved plan stays valid when an autoscaler resizes a group, and can be rerun after drover was killed.
package saved

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// FormatVersion changes only when an older drover would misread a plan.
const FormatVersion = 1

const (
	kind = "DroverPlan"
	// mostBytes limits the size of a saved plan. It is far above what the most groups that a run may have would need.
	mostBytes = 256 << 20
)

// envelope is the top level of the file. The checksum detects damage and edits, but is not a signature.
type envelope struct {
	Kind          string          `json:"kind"`
	FormatVersion int             `json:"formatVersion"`
	SHA256        string          `json:"sha256"`
	Plan          json.RawMessage `json:"plan"`
}

// Plan is a saved plan. It is stored, so its JSON keys must not change. It holds no secret.
type Plan struct {
	// Drover is the version that wrote it.
	Drover string `json:"drover"`
	// Files and UserDataRoots are as -f and --user-data-root were given.
	Files         []string `json:"files"`
	UserDataRoots []string `json:"userDataRoots"`
	Sandbox       bool     `json:"sandbox"`
	// Flags are those that shaped the plan or accepted its costs, as on a command line.
	Flags  []string `json:"flags"`
	Salt   string   `json:"salt"`
	Fleets []Fleet  `json:"fleets"`
	Shown  Shown    `json:"shown"`
}

// Shown is the plan in each of its formats.
type Shown struct {
	Text     string          `json:"text"`
	Markdown string          `json:"markdown"`
	JSON     json.RawMessage `json:"json"`
}

// Fleet is what may be done to one fleet.
type Fleet struct {
	Name     string         `json:"name"`
	Platform fleet.Platform `json:"platform"`
	Scope    string         `json:"scope"`
	Account  string         `json:"account,omitempty"`
	// Digest is the digest of the files that the fleet was read from.
	Digest string `json:"digest"`
	// Images holds the image that each family, alias or release resolved to.
	Images fleet.Labels `json:"images"`
	// Units lists the units that have steps. Unused lists the dependencies that the plan deletes.
	Units  []Unit   `json:"units"`
	Unused []string `json:"unused"`
}

// Unit is what may be done to one unit.
type Unit struct {
	Group    string `json:"group"`
	Resource string `json:"resource"`
	Zone     string `json:"zone,omitempty"`
	// Settings is a digest of the unit's live settings, without its sizes. It is "" if the plan creates the unit.
	Settings string `json:"settings,omitempty"`
	Lost     int    `json:"lost"`
	// Replaces means that its machines may be replaced, however many it has by then.
	Replaces bool   `json:"replaces"`
	Steps    []Step `json:"steps"`
}

// Step is a step that the plan showed.
type Step struct {
	Action   cloud.Action `json:"action"`
	Resource string       `json:"resource"`
	Changes  []Change     `json:"changes"`
}

// Change is the old and the new value of one field.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

func sumOf(plan []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, plan) // it has been encoded, or read, as JSON
	sum := sha256.Sum256(compact.Bytes())
	return hex.EncodeToString(sum[:])
}

// Write stores the plan.
func (p *Plan) Write(path string) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(envelope{Kind: kind, FormatVersion: FormatVersion, SHA256: sumOf(body), Plan: body}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

// CheckPath refuses a path for a saved plan if another kind of file is there, such as a fleet file.
func CheckPath(path string) error {
	if path == "" || path == "-" {
		return errors.New("--out needs the name of a file")
	}
	text, err := os.ReadFile(path)
	if err == nil && len(text) > 0 && !bytes.Contains(text[:min(len(text), 100)], []byte(strconv.Quote(kind))) {
		return fmt.Errorf("%s exists and is not a saved plan; give --out another name", path)
	}
	return nil
}

// Read refuses a file that is not a whole saved plan, and says why.
func Read(path string) (*Plan, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	plan, err := decode(transform.NewReader(io.LimitReader(f, mostBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return plan, nil
}

func decode(r io.Reader) (*Plan, error) {
	var file envelope
	stream := json.NewDecoder(r)
	switch err := stream.Decode(&file); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("is truncated; save the plan again")
	case file.Kind != kind:
		return nil, errors.New("is not a saved plan, or is damaged; `drover plan --out FILE` writes one, and a fleet file goes after -f")
	case file.FormatVersion > FormatVersion:
		return nil, fmt.Errorf("has format %d, which is newer than this drover's %d; upgrade drover, or plan again", file.FormatVersion, FormatVersion)
	case err != nil, stream.More(), file.FormatVersion < 1, file.SHA256 != sumOf(file.Plan):
		return nil, errors.New("has been edited or damaged since it was saved, as its checksum shows; plan again")
	}
	var plan Plan
	if err := json.Unmarshal(file.Plan, &plan); err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	return &plan, nil
}
