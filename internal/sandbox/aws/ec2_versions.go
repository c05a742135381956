package aws

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

const (
	latestVersion  = "$Latest"
	defaultVersion = "$Default"
	maxVersions    = 10000
)

type templateVersion struct {
	Number      int
	Description string `json:",omitempty"`
	Created     time.Time
	Data        *query.Tree
	Request     receipt `json:",omitzero"`
}

func (v *templateVersion) data() templateData {
	data, _ := query.Decode[templateData](v.Data) // It decoded before it was stored.
	return data
}

func (t *template) latest() *templateVersion { return t.Versions[len(t.Versions)-1] }

func (t *template) addVersion(data *query.Tree, now time.Time) *templateVersion {
	t.Issued++
	t.Versions = append(t.Versions, &templateVersion{Number: t.Issued, Created: now, Data: data})
	return t.latest()
}

// findVersion takes a number or an alias; "" is the default version.
func (t *template) findVersion(name string) (*templateVersion, error) {
	switch name {
	case latestVersion:
		return t.latest(), nil
	case defaultVersion, "":
		name = strconv.Itoa(t.Default)
	}
	for _, v := range t.Versions {
		if strconv.Itoa(v.Number) == name {
			return v, nil
		}
	}
	return nil, badRequest("InvalidLaunchTemplateId.VersionNotFound", "Launch template version %s does not exist for launch template %s.", name, t.ID)
}

func checkVersion(data *query.Tree, description string) error {
	if len([]rune(description)) > 255 {
		return invalidValue("The version description must have at most 255 characters.")
	}
	return checkTemplateData(data)
}

type versionView struct {
	templateKey
	VersionNumber                 int
	VersionDescription, CreatedBy string
	CreateTime                    time.Time
	DefaultVersion                bool
	LaunchTemplateData            *query.Tree
}

// versionOf is a version together with its template.
type versionOf struct {
	template *template
	*templateVersion
}

func (r *region) viewVersion(v versionOf, resolveAlias bool) versionView {
	data := v.Data
	if image := data.Text("ImageId"); resolveAlias && image != "" {
		data = withImage(data, r.resolveImage(image))
	}
	return versionView{v.template.key(), v.Number, v.Description, callerARN, v.Created, v.Number == v.template.Default, respell(data, "")}
}

type createVersionInput struct {
	templateKey
	SourceVersion, VersionDescription, ClientToken string
	ResolveAlias                                   bool
	LaunchTemplateData                             *query.Tree
}

type versionOutput struct{ LaunchTemplateVersion versionView }

func (r *region) createVersion(in createVersionInput) (*versionOutput, error) {
	t, err := r.findTemplate(in.templateKey)
	if err != nil {
		return nil, err
	}
	request := receiptFor(in.ClientToken, in)
	for _, v := range t.Versions {
		if v.Request.sameToken(request) {
			if v.Request != request {
				return nil, tokenMismatch(in.ClientToken)
			}
			return &versionOutput{r.viewVersion(versionOf{t, v}, in.ResolveAlias)}, nil
		}
	}
	if len(t.Versions) >= maxVersions {
		return nil, badRequest("VersionLimitExceeded", "You have reached the limit of %d versions of a launch template.", maxVersions)
	}
	data := in.LaunchTemplateData
	if in.SourceVersion != "" {
		source, err := t.findVersion(in.SourceVersion)
		if err != nil {
			return nil, err
		}
		data = source.Data.Merge(data)
	}
	if err := checkVersion(data, in.VersionDescription); err != nil {
		return nil, err
	}
	v := t.addVersion(data, r.now)
	v.Description, v.Request = in.VersionDescription, request
	return &versionOutput{r.viewVersion(versionOf{t, v}, in.ResolveAlias)}, nil
}

type describeVersionsInput struct {
	templateKey
	ec2Page
	Versions               []string    `query:"LaunchTemplateVersion"`
	Filters                []ec2Filter `query:"Filter"`
	MinVersion, MaxVersion *int
	ResolveAlias           bool
}

type versionsOutput struct {
	LaunchTemplateVersionSet []versionView
	NextToken                string
}

var versionFields = filterFields[versionOf]{
	"image-id":           func(v versionOf) string { return v.Data.Text("ImageId") },
	"instance-type":      func(v versionOf) string { return v.Data.Text("InstanceType") },
	"is-default-version": func(v versionOf) string { return strconv.FormatBool(v.Number == v.template.Default) },
}

func (r *region) describeVersions(in describeVersionsInput) (*versionsOutput, error) {
	templates, err := r.templatesToRead(in)
	if err != nil {
		return nil, err
	}
	var versions []versionOf
	for _, t := range templates {
		wanted := map[int]bool{}
		for _, name := range in.Versions {
			v, err := t.findVersion(name)
			if err != nil {
				return nil, err
			}
			wanted[v.Number] = true
		}
		for _, v := range t.Versions {
			inRange := v.Number >= valueOr(in.MinVersion, 0) && v.Number <= valueOr(in.MaxVersion, math.MaxInt)
			if inRange && (len(wanted) == 0 || wanted[v.Number]) {
				versions = append(versions, versionOf{t, v})
			}
		}
	}
	if versions, err = applyFilters(versions, in.Filters, versionFields, nil); err != nil {
		return nil, err
	}
	key := func(v versionOf) string { return v.template.Name + " " + newestFirst(v.Created, v.Number) }
	versions, next, err := paginate(r, versions, key, in.page(), pageSizes{1, 200, 200})
	return &versionsOutput{convert(versions, func(v versionOf) versionView { return r.viewVersion(v, in.ResolveAlias) }), next}, err
}

func (r *region) templatesToRead(in describeVersionsInput) ([]*template, error) {
	if in.templateKey != (templateKey{}) {
		t, err := r.findTemplate(in.templateKey)
		return []*template{t}, err
	}
	numbered := func(name string) bool { return name != latestVersion && name != defaultVersion }
	if len(in.Versions) == 0 || slices.ContainsFunc(in.Versions, numbered) || in.MinVersion != nil || in.MaxVersion != nil {
		return nil, invalidValue("Without a launch template ID or name, the versions must be $Latest, $Default or both.")
	}
	return sortedValues(r.Templates), nil
}

type deleteVersionsInput struct {
	templateKey
	Versions []int `query:"LaunchTemplateVersion"`
}

type deletedVersion struct {
	templateKey
	VersionNumber int
	ResponseError *versionError
}

type versionError struct{ Code, Message string }

type deleteVersionsOutput struct {
	Deleted []deletedVersion `query:"successfullyDeletedLaunchTemplateVersionSet"`
	Kept    []deletedVersion `query:"unsuccessfullyDeletedLaunchTemplateVersionSet"`
}

func (r *region) deleteVersions(in deleteVersionsInput) (*deleteVersionsOutput, error) {
	t, err := r.findTemplate(in.templateKey)
	if err != nil {
		return nil, err
	}
	if len(in.Versions) < 1 || len(in.Versions) > 200 {
		return nil, invalidValue("You must specify between 1 and 200 launch template versions.")
	}
	out := &deleteVersionsOutput{}
	for _, number := range in.Versions {
		at := slices.IndexFunc(t.Versions, func(v *templateVersion) bool { return v.Number == number })
		switch {
		case at < 0:
			out.Kept = append(out.Kept, deletedVersion{t.key(), number, &versionError{"launchTemplateVersionDoesNotExist", "The launch template version does not exist."}})
		case number == t.Default:
			out.Kept = append(out.Kept, deletedVersion{t.key(), number, &versionError{"unexpectedError", "The default version cannot be deleted."}})
		default:
			t.Versions = slices.Delete(t.Versions, at, at+1)
			out.Deleted = append(out.Deleted, deletedVersion{t.key(), number, nil})
		}
	}
	return out, nil
}
