package aws

import (
	"cmp"
	"strings"
	"time"
)

// parameter is an SSM parameter. A name that no client has put resolves to a made-up image id or EKS release.
type parameter struct {
	Value, Type, DataType string
	Version               int
	Modified              time.Time
}

// armAliasPrefix starts the image ids that arm64 aliases resolve to. Reading an alias stores nothing, so the id itself
// must show the architecture.
const armAliasPrefix = "ami-0a64"

// intelAliasPrefix does the same for the other aliases.
const intelAliasPrefix = "ami-0086"

var aliasesPublished = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func (r *region) parameter(name string) parameter {
	if put, ok := r.Parameters[name]; ok {
		return put
	}
	alias := parameter{Type: "String", DataType: "text", Version: 1, Modified: aliasesPublished}
	switch {
	case strings.HasSuffix(name, "/release_version"):
		alias.Value = firstRelease(name)
	case namesARM(name):
		alias.Value = armAliasPrefix + digest(r.name + name)[:13]
	default:
		alias.Value = intelAliasPrefix + digest(r.name + name)[:13]
	}
	return alias
}

func namesARM(name string) bool {
	return strings.Contains(strings.ToLower(name), "arm64")
}

// resolveImage follows an image id of the form "resolve:ssm:NAME".
func (r *region) resolveImage(id string) string {
	if name, ok := strings.CutPrefix(id, "resolve:ssm:"); ok {
		return r.parameter(name).Value
	}
	return id
}

type parameterView struct {
	ARN, Name, Value, Type, DataType string
	Version                          int
	LastModifiedDate                 float64
}

func (r *region) viewParameter(name string) parameterView {
	p := r.parameter(name)
	return parameterView{
		ARN: r.arn("ssm", "parameter/"+strings.TrimPrefix(name, "/")), Name: name, Value: p.Value,
		Type: p.Type, DataType: p.DataType, Version: p.Version, LastModifiedDate: epochSeconds(p.Modified),
	}
}

func validParameterName(name string) bool {
	return name != "" && len(name) <= 2048 && !strings.ContainsAny(name, " \t\n")
}

type parameterOutput struct{ Parameter parameterView }

func (r *region) getParameter(_ jsonRequest, in struct{ Name string }) (*parameterOutput, error) {
	if !validParameterName(in.Name) {
		return nil, badRequest("ValidationException", "Parameter name %q is not valid.", in.Name)
	}
	return &parameterOutput{r.viewParameter(in.Name)}, nil
}

type parametersOutput struct {
	Parameters        []parameterView
	InvalidParameters []string
}

func (r *region) getParameters(_ jsonRequest, in struct{ Names []string }) (*parametersOutput, error) {
	if len(in.Names) < 1 || len(in.Names) > 10 {
		return nil, badRequest("ValidationException", "Names must have between 1 and 10 members.")
	}
	out := &parametersOutput{[]parameterView{}, []string{}}
	for _, name := range sortedSet(in.Names) {
		if validParameterName(name) {
			out.Parameters = append(out.Parameters, r.viewParameter(name))
		} else {
			out.InvalidParameters = append(out.InvalidParameters, name)
		}
	}
	return out, nil
}

type putParameterInput struct {
	Name, Value, Type, DataType string
	Overwrite                   bool
}

type putParameterOutput struct {
	Tier    string
	Version int
}

// putParameter also accepts names under /aws, so that a test can simulate AWS publishing a newer image.
func (r *region) putParameter(_ jsonRequest, in putParameterInput) (*putParameterOutput, error) {
	if !validParameterName(in.Name) || in.Value == "" {
		return nil, badRequest("ValidationException", "A parameter needs a valid name and a value.")
	}
	if _, exists := r.Parameters[in.Name]; exists && !in.Overwrite {
		return nil, badRequest("ParameterAlreadyExists", "The parameter already exists. To overwrite this value, set the overwrite option in the request to true.")
	}
	old := r.parameter(in.Name)
	r.Parameters[in.Name] = parameter{
		Value: in.Value, Type: cmp.Or(in.Type, old.Type), DataType: cmp.Or(in.DataType, old.DataType),
		Version: old.Version + 1, Modified: r.now,
	}
	if namesARM(in.Name) {
		r.ARMImages[in.Value] = true
	}
	return &putParameterOutput{Tier: "Standard", Version: old.Version + 1}, nil
}
