package e2e

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// This file reads and makes resources through the clouds' own APIs, past drover's adapters.

// callAPI returns a JSON or XML reply, once its operation is over.
func (w *world) callAPI(method, path, body string) *doc.Node {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(body))
	must(w.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(w.t, err)
	data, err := io.ReadAll(response.Body)
	if must(w.t, errors.Join(err, response.Body.Close())); response.StatusCode >= 300 {
		w.t.Fatalf("%s %s: %s", method, path, data)
	}
	if bytes.HasPrefix(data, []byte("<")) {
		var root element
		must(w.t, xml.Unmarshal(data, &root))
		return root.node()
	}
	reply, err := doc.Parse(data)
	must(w.t, err)
	for method != http.MethodGet && reply.Get("operationType") != nil && reply.Get("status").String() != "DONE" {
		operation := path[:max(strings.Index(path, "/clusters/"), 0)] + "/operations/" + reply.Get("name").String()
		if link := reply.Get("selfLink").String(); strings.Contains(link, "/compute/") {
			operation = link[strings.Index(link, "/compute/"):]
		}
		reply = w.callAPI(http.MethodGet, operation, "")
	}
	if reply.Get("error") != nil {
		w.t.Fatalf("%s %s: %s", method, path, reply.JSON())
	}
	return reply
}

// callAWS takes an action of EC2 or Auto Scaling, and its parameters as key=value words.
func (w *world) callAWS(action, parameters string) *doc.Node {
	w.t.Helper()
	form := url.Values{"Action": {action}, "Version": {"2011-01-01"}}
	if strings.Contains(action, "LaunchTemplate") {
		form.Set("Version", "2016-11-15")
	}
	for word := range strings.FieldsSeq(parameters) {
		key, value, _ := strings.Cut(word, "=")
		form.Set(key, value)
	}
	return w.callAPI(http.MethodPost, "/", form.Encode())
}

func (w *world) awsConfig(region string) aws.Config {
	return aws.Config{Region: region, BaseEndpoint: &w.url, Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", "")}
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e element) node() *doc.Node {
	if len(e.Children) == 0 {
		return doc.Text(e.Text)
	}
	object, list := doc.Obj(nil), doc.Of()
	for _, child := range e.Children {
		if name := child.XMLName.Local; name == "member" || name == "item" {
			list.Items = append(list.Items, child.node())
		} else {
			object.Set(child.node(), name)
		}
	}
	if len(list.Items) > 0 {
		return list
	}
	return object
}

// bookkeeping matches what changes with any write: the machines, the cloud's own
// records, drover's notes, and which copy of a template holds the settings.
var bookkeeping = regexp.MustCompile(`(?i)\.(fingerprint|etag|modifiedAt|status|currentActions|Instances|instanceTemplate|versions|` +
	`recommendedSize|LaunchTemplate(Id|Name)|(LaunchTemplate|LaunchTemplateSpecification)\.Version|Alarms|drover/claims|instanceGroupUrls)(\.|$)`)

// flatten returns each value by its path. An item of a list goes by what identifies it.
func flatten(n *doc.Node, path string, into fleet.Labels) fleet.Labels {
	for _, name := range n.Names() {
		flatten(n.Fields[name], path+"."+name, into)
	}
	for i, item := range n.Elements() {
		id := cmp.Or(item.Get("key"), item.Get("Key"), item.Get("InstanceType"), item.Get("ProcessName"), item.Get("resourceType"), item)
		if strings.HasSuffix(path, "blockDeviceMappingSet") {
			id = item.Get("deviceName")
		}
		flatten(item, path+"."+cmp.Or(id.String(), strconv.Itoa(i)), into)
	}
	if n.String() != "" && n.Kind != doc.List && !bookkeeping.MatchString(path) {
		into[strings.TrimPrefix(path, ".")] = n.String()
	}
	return into
}

// changedPaths returns the paths whose values differ, came or went.
func changedPaths(before, after fleet.Labels) (paths []string) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Keys(), after.Keys())))) {
		if before[path] != after[path] {
			paths = append(paths, path)
		}
	}
	return paths
}
