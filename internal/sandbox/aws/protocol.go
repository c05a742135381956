package aws

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// requestID is the same in every reply, since clients only print it.
const requestID = "5a4db0c5-0000-4000-8000-000000000000"

// exchange is one request in one of the protocols, and the way to answer it.
type exchange interface {
	call() sim.Call
	run(r *region) (reply any, err error)
	writeReply(w http.ResponseWriter, reply any)
	writeError(w http.ResponseWriter, err *apiError)
	refusals() refusals
}

// none is the reply of an action that returns nothing.
type none struct{}

// recognize picks the protocol of a request, or returns nil if the request is not for AWS. It also accepts a request that
// is signed for a service that the fake lacks, so that the error can name the unsupported call.
func recognize(r *http.Request, body []byte) exchange {
	service := signedScope(r).service
	if target := r.Header.Get("X-Amz-Target"); target != "" {
		prefix, action, _ := strings.Cut(target, ".")
		if prefix == "AmazonSSM" {
			service = "ssm"
		}
		return targetExchange{service: cmp.Or(service, prefix), action: action, body: body}
	}
	if action, found := strings.CutPrefix(r.URL.Path, cloudWatchPath); found {
		return cborExchange{action, body}
	}
	if service == "eks" || strings.HasPrefix(r.URL.Path, "/clusters/") || strings.HasPrefix(r.URL.Path, "/tags/arn:") {
		return newEKSExchange(r, body)
	}
	if service == "" && r.URL.Path != "/" {
		return nil
	}
	form, err := url.ParseQuery(cmp.Or(string(body), r.URL.RawQuery))
	x := queryExchange{form: form, malformed: err}
	switch {
	case form.Get("Version") == autoScalingVersion:
		x.service, x.actions = "autoscaling", autoScalingActions
	case form.Get("Version") == ec2Version:
		x.service, x.actions = "ec2", ec2Actions
	case form.Get("Version") == elbVersion, form.Get("Version") == elbv2Version:
		x.service, x.actions = "elasticloadbalancing", elbActions
	case form.Get("Version") == iamVersion:
		x.service, x.actions = "iam", iamActions
	case form.Get("Version") == stacksVersion:
		x.service, x.actions = "cloudformation", stackActions
	case form.Get("Version") == stsVersion:
		x.service, x.actions = "sts", stsActions
	case form.Get("Version") == cloudWatchVersion:
		x.service, x.actions = "cloudwatch", cloudWatchActions
	case service != "":
		x.service = service
	default:
		return nil
	}
	return x
}

type scope struct{ accessKey, region, service string }

// signedScope reads "Credential=KEY/DATE/REGION/SERVICE/aws4_request". The
// signature is not checked.
func signedScope(r *http.Request) scope {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	credential, _, signed := strings.Cut(credential, "/aws4_request")
	parts := strings.Split(credential, "/")
	if !signed || len(parts) < 4 || parts[len(parts)-2] == "" {
		return scope{region: "us-east-1"}
	}
	return scope{accessKey: parts[0], region: parts[len(parts)-2], service: parts[len(parts)-1]}
}

func callOf(service, action string) sim.Call {
	read := strings.HasPrefix(action, "Describe") || strings.HasPrefix(action, "Get") || strings.HasPrefix(action, "List")
	return sim.Call{Name: service + "." + action, Write: !read && service != "sts"}
}

func respond(w http.ResponseWriter, status int, contentType, body string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Amzn-RequestId", requestID)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // A client that has gone needs no answer.
}
