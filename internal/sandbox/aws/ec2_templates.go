package aws

import (
	"encoding/json"
	"regexp"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

const maxTemplates = 5000

type template struct {
	ID, Name  string
	Created   time.Time
	Tags      tags
	Versions  []*templateVersion
	Default   int
	Issued    int // The highest version number ever given out.
	Request   receipt
	MadeByEKS bool `json:",omitempty"`
}

// receipt holds the client token and a digest of the request that made something, so that a retry can be recognized.
type receipt struct{ Token, Digest string }

func receiptFor[In any](token string, in In) receipt {
	if token == "" {
		return receipt{}
	}
	encoded, _ := json.Marshal(in) // Inputs are plain data.
	return receipt{token, digest(string(encoded))[:16]}
}

func (r receipt) sameToken(other receipt) bool { return r.Token != "" && r.Token == other.Token }

func tokenMismatch(token string) error {
	return badRequest("IdempotentParameterMismatch", "The client token %s was already used with different parameters.", token)
}

// templateKey names a template by id or by name.
type templateKey struct{ LaunchTemplateID, LaunchTemplateName string }

func (t *template) key() templateKey { return templateKey{t.ID, t.Name} }

// lookupTemplate returns the template, or nil. A key that has both an id and a name comes from stored state. Both must
// match, so such a key does not find a newer template that reuses the name.
func (r *region) lookupTemplate(key templateKey) *template {
	if key.LaunchTemplateName != "" {
		if t := r.Templates[key.LaunchTemplateName]; t != nil && (key.LaunchTemplateID == "" || key.LaunchTemplateID == t.ID) {
			return t
		}
		return nil
	}
	for _, t := range r.Templates {
		if t.ID == key.LaunchTemplateID {
			return t
		}
	}
	return nil
}

// findTemplate is lookupTemplate for a key that a client sent.
func (r *region) findTemplate(key templateKey) (*template, error) {
	if (key.LaunchTemplateID == "") == (key.LaunchTemplateName == "") {
		return nil, badRequest("InvalidParameterCombination", "You must specify either a launch template ID or a launch template name, but not both.")
	}
	if t := r.lookupTemplate(key); t != nil {
		return t, nil
	}
	if key.LaunchTemplateID != "" {
		// Guess: this error code, and the codes for a taken name and an unknown version.
		return nil, badRequest("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", key.LaunchTemplateID)
	}
	return nil, badRequest("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", key.LaunchTemplateName)
}

type templateView struct {
	templateKey
	CreateTime                                time.Time
	CreatedBy                                 string
	DefaultVersionNumber, LatestVersionNumber int
	TagSet                                    []ec2Tag
}

func (t *template) view() templateView {
	return templateView{t.key(), t.Created, callerARN, t.Default, t.latest().Number, t.Tags.ec2View()}
}

type templateOutput struct{ LaunchTemplate templateView }

type createTemplateInput struct {
	LaunchTemplateName, VersionDescription, ClientToken string
	LaunchTemplateData                                  *query.Tree
	TagSpecifications                                   []tagSpecification `query:"TagSpecification"`
}

// Guess: the rule for names.
var validTemplateName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`) })

func (r *region) createTemplate(in createTemplateInput) (*templateOutput, error) {
	request := receiptFor(in.ClientToken, in)
	for _, t := range r.Templates {
		if t.Request.sameToken(request) {
			if t.Request != request {
				return nil, tokenMismatch(in.ClientToken)
			}
			return &templateOutput{t.view()}, nil
		}
	}
	switch {
	case !validTemplateName().MatchString(in.LaunchTemplateName):
		return nil, badRequest("InvalidLaunchTemplateName.MalformedException", "A launch template name must be between 3 and 128 characters, and may contain letters, numbers, and the following characters: - ( ) . / _.")
	case r.Templates[in.LaunchTemplateName] != nil:
		return nil, badRequest("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	case len(r.Templates) >= maxTemplates:
		return nil, badRequest("LaunchTemplateLimitExceeded", "You have reached the limit of %d launch templates.", maxTemplates)
	}
	if err := checkVersion(in.LaunchTemplateData, in.VersionDescription); err != nil {
		return nil, err
	}
	for _, spec := range in.TagSpecifications {
		if spec.ResourceType != "launch-template" {
			return nil, invalidValue("'%s' is not a valid taggable resource type for this operation.", spec.ResourceType)
		}
	}
	templateTags := tagsFor("launch-template", in.TagSpecifications)
	if err := checkEC2Tags(nil, templateTags); err != nil {
		return nil, err
	}
	t := r.addTemplate(in.LaunchTemplateName, in.LaunchTemplateData)
	t.Tags, t.Request, t.latest().Description = templateTags, request, in.VersionDescription
	return &templateOutput{t.view()}, nil
}

func (r *region) addTemplate(name string, data *query.Tree) *template {
	t := &template{ID: r.newID("lt"), Name: name, Created: r.now, Tags: tags{}, Default: 1}
	t.addVersion(data, r.now)
	r.Templates[name] = t
	return t
}

type modifyTemplateInput struct {
	templateKey
	SetDefaultVersion string
}

func (r *region) modifyTemplate(in modifyTemplateInput) (*templateOutput, error) {
	t, err := r.findTemplate(in.templateKey)
	if err != nil {
		return nil, err
	}
	v, err := t.findVersion(in.SetDefaultVersion)
	if err != nil {
		return nil, err
	}
	t.Default = v.Number
	return &templateOutput{t.view()}, nil
}

func (r *region) deleteTemplate(in templateKey) (*templateOutput, error) {
	t, err := r.findTemplate(in)
	if err != nil {
		return nil, err
	}
	// Guess: a template can be deleted while a group uses it. That group's launches then fail.
	delete(r.Templates, t.Name)
	return &templateOutput{t.view()}, nil
}

type describeTemplatesInput struct {
	ec2Page
	IDs     []string    `query:"LaunchTemplateId"`
	Names   []string    `query:"LaunchTemplateName"`
	Filters []ec2Filter `query:"Filter"`
}

type templatesOutput struct {
	LaunchTemplates []templateView
	NextToken       string
}

var templateFields = filterFields[*template]{
	"launch-template-name": func(t *template) string { return t.Name },
}

func (r *region) describeTemplates(in describeTemplatesInput) (*templatesOutput, error) {
	if err := in.checkBeside(in.IDs, "launchTemplateId"); err != nil {
		return nil, err
	}
	keys := append(
		convert(in.IDs, func(id string) templateKey { return templateKey{LaunchTemplateID: id} }),
		convert(in.Names, func(name string) templateKey { return templateKey{LaunchTemplateName: name} })...)
	named := map[string]*template{}
	for _, key := range keys {
		t, err := r.findTemplate(key)
		if err != nil {
			return nil, err
		}
		named[t.Name] = t
	}
	if len(keys) == 0 {
		named = r.Templates
	}
	templates, err := applyFilters(sortedValues(named), in.Filters, templateFields, func(t *template) tags { return t.Tags })
	if err != nil {
		return nil, err
	}
	templates, next, err := paginate(r, templates, templateFields["launch-template-name"], in.page(), pageSizes{1, 200, 200})
	return &templatesOutput{convert(templates, (*template).view), next}, err
}
