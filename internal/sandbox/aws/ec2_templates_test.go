package aws_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

func tagKeys(tags []ec2types.Tag) (keys []string) {
	for _, tag := range tags {
		keys = append(keys, *tag.Key)
	}
	return keys
}

// readVersions reads one template, or with an empty name the whole account.
func (c *cloud) readVersions(name string, versions ...string) ([]ec2types.LaunchTemplateVersion, error) {
	in := &ec2.DescribeLaunchTemplateVersionsInput{Versions: versions}
	if name != "" {
		in.LaunchTemplateName = &name
	}
	var all []ec2types.LaunchTemplateVersion
	for p := ec2.NewDescribeLaunchTemplateVersionsPaginator(c.ec2, in); p.HasMorePages(); {
		page, err := p.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, page.LaunchTemplateVersions...)
	}
	return all, nil
}

func (c *cloud) versionNames(name string, versions ...string) (names []string) {
	for _, v := range must(c.readVersions(name, versions...)) {
		names = append(names, fmt.Sprint(*v.LaunchTemplateName, ":", *v.VersionNumber))
	}
	return names
}

// fill gives every field under v a value of its own.
func fill(v reflect.Value, serial *int) {
	*serial++
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), serial)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 11, 11)) // Position 10 must not sort before 2.
		for i := range v.Len() {
			fill(v.Index(i), serial)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1_800_000_000, 0).UTC()))
		}
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i), serial)
			}
		}
	case reflect.String:
		v.SetString(fmt.Sprintf("<%d & more>", *serial))
	case reflect.Bool:
		v.SetBool(*serial%2 == 0)
	case reflect.Float64:
		v.SetFloat(float64(*serial) + 0.5)
	default:
		v.SetInt(int64(*serial))
	}
}

// leaves flattens a value to its JSON paths, leaving out what is unset. The
// request and reply types differ but name their fields alike.
func leaves(value any) map[string]string {
	found := map[string]string{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, field := range node {
				walk(path+"."+key, field)
			}
		case []any:
			for i, item := range node {
				walk(fmt.Sprint(path, ".", i), item)
			}
		case nil:
		default:
			found[path] = fmt.Sprint(node)
		}
	}
	var decoded any
	must(0, json.Unmarshal(must(json.Marshal(value)), &decoded))
	walk("", decoded)
	return found
}

func TestEveryFieldOfATemplateRoundTrips(t *testing.T) {
	c := newCloud(t)
	sent := &templateData{}
	fill(reflect.ValueOf(sent).Elem(), new(0))
	sent.UserData = new(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\n")))
	sent.BlockDeviceMappings[0].NoDevice = new("")
	c.template("full", sent)
	c.locked(func() { must(0, c.fake.Load(must(c.fake.Save()))) })
	got := leaves(must(c.readVersions("full"))[0].LaunchTemplateData)
	delete(got, ".MetadataOptions.State") // Only the reply's type has it.
	equal(t, "data", got, leaves(sent))
}

func TestVersionsOnlyGrowAndTheDefaultStays(t *testing.T) {
	c := newCloud(t)
	c.world.PageSize = 2
	name := new("web")
	c.template("web", plainData())
	equal(t, "identical content", []int64{c.addVersion("web", plainData()), c.addVersion("web", plainData())}, []int64{2, 3})
	equal(t, "default", c.versionNames("web", "$Default"), []string{"web:1"})

	out := must(c.ec2.DeleteLaunchTemplateVersions(ctx, &ec2.DeleteLaunchTemplateVersionsInput{LaunchTemplateName: name, Versions: []string{"1", "3", "9"}}))
	equal(t, "deleted", *out.SuccessfullyDeletedLaunchTemplateVersions[0].VersionNumber, 3)
	equal(t, "kept", count(out.UnsuccessfullyDeletedLaunchTemplateVersions, func(v ec2types.DeleteLaunchTemplateVersionsResponseErrorItem) string {
		return fmt.Sprint(*v.VersionNumber, " ", v.ResponseError.Code)
	}), map[string]int{"1 unexpectedError": 1, "9 launchTemplateVersionDoesNotExist": 1})
	equal(t, "a number is not used again", c.addVersion("web", plainData()), 4)
	equal(t, "all", c.versionNames("web"), []string{"web:4", "web:2", "web:1"})
	refused(t, errorOf(c.readVersions("web", "3")), "InvalidLaunchTemplateId.VersionNotFound", "3")

	modified := must(c.ec2.ModifyLaunchTemplate(ctx, &ec2.ModifyLaunchTemplateInput{LaunchTemplateName: name, DefaultVersion: new("2")})).LaunchTemplate
	equal(t, "default and latest", []int64{*modified.DefaultVersionNumber, *modified.LatestVersionNumber}, []int64{2, 4})
}

func TestOnlyASourceVersionIsInherited(t *testing.T) {
	c := newCloud(t)
	c.template("web", &templateData{ImageId: new(image), KeyName: new("old"), SecurityGroupIds: []string{"sg-1", "sg-2"}})
	change := &templateData{KeyName: new("new"), SecurityGroupIds: []string{"sg-3"}}
	must(c.ec2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: new("web"), SourceVersion: new("1"), LaunchTemplateData: change}))
	c.addVersion("web", change)
	var got []string
	for _, v := range must(c.readVersions("web")) {
		d := v.LaunchTemplateData
		got = append(got, fmt.Sprint(d.ImageId != nil, " ", *d.KeyName, " ", d.SecurityGroupIds))
	}
	equal(t, "versions 3, 2 and 1", got, []string{"false new [sg-3]", "true new [sg-3]", "true old [sg-1 sg-2]"})
}

func TestAccountWideReadsTakeOnlyAliases(t *testing.T) {
	c := newCloud(t)
	c.template("api", plainData())
	c.template("web", plainData())
	c.addVersion("web", plainData())
	equal(t, "latest", c.versionNames("", "$Latest"), []string{"api:1", "web:2"})
	equal(t, "both", c.versionNames("", "$Latest", "$Default"), []string{"api:1", "web:2", "web:1"})
	refused(t, errorOf(c.readVersions("", "1")), "InvalidParameterValue", "$Latest")
	refused(t, errorOf(c.readVersions("")), "InvalidParameterValue", "$Latest")
}

func TestClientTokens(t *testing.T) {
	c := newCloud(t)
	create := &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("web"), LaunchTemplateData: plainData(), ClientToken: new("one")}
	first := must(c.ec2.CreateLaunchTemplate(ctx, create)).LaunchTemplate
	equal(t, "id on retry", must(c.ec2.CreateLaunchTemplate(ctx, create)).LaunchTemplate.LaunchTemplateId, first.LaunchTemplateId)
	create.ClientToken = new("two")
	refused(t, errorOf(c.ec2.CreateLaunchTemplate(ctx, create)), "InvalidLaunchTemplateName.AlreadyExistsException", "")

	add := &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateId: first.LaunchTemplateId, LaunchTemplateData: plainData(), ClientToken: new("three")}
	must(c.ec2.CreateLaunchTemplateVersion(ctx, add))
	must(c.ec2.CreateLaunchTemplateVersion(ctx, add))
	equal(t, "versions", c.versionNames("web"), []string{"web:2", "web:1"})
	add.LaunchTemplateData.KeyName = new("other")
	refused(t, errorOf(c.ec2.CreateLaunchTemplateVersion(ctx, add)), "IdempotentParameterMismatch", "three")
}

func TestTemplateRefusals(t *testing.T) {
	c := newCloud(t)
	create := func(name, userData string) error {
		return errorOf(c.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &templateData{UserData: &userData}}))
	}
	refused(t, create("a b", ""), "InvalidLaunchTemplateName.MalformedException", "")
	refused(t, create("web", "#!/bin/sh"), "InvalidUserData.Malformed", "BASE64")
	refused(t, create("web", strings.Repeat("AAAA", 5462)), "InvalidUserData.Malformed", "16384")
	refused(t, errorOf(c.readVersions("web")), "InvalidLaunchTemplateName.NotFoundException", "web")
	refused(t, errorOf(c.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{"lt-1"}})), "InvalidLaunchTemplateId.NotFound", "lt-1")
	refused(t, errorOf(c.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{Filters: []ec2types.Filter{filter("colour", "red")}})), "InvalidParameterValue", "colour")
	refused(t, errorOf(c.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{MaxResults: n32(201)})), "InvalidParameterValue", "200")
}

func TestTemplateTags(t *testing.T) {
	c := newCloud(t)
	c.template("other", plainData())
	id := must(c.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("web"), LaunchTemplateData: plainData(),
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: "launch-template", Tags: []ec2types.Tag{{Key: new("fleet"), Value: new("shop")}}}},
	})).LaunchTemplate.LaunchTemplateId
	must(c.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*id}, Tags: []ec2types.Tag{{Key: new("a"), Value: new("1")}, {Key: new("b"), Value: new("2")}}}))
	must(c.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{*id}, Tags: []ec2types.Tag{{Key: new("a")}, {Key: new("b"), Value: new("not 2")}}}))
	found := must(c.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{Filters: []ec2types.Filter{filter("tag:fleet", "blog", "shop"), filter("launch-template-name", "*e*")}})).LaunchTemplates
	equal(t, "found", len(found), 1)
	equal(t, "tags", tagKeys(found[0].Tags), []string{"b", "fleet"})
}
