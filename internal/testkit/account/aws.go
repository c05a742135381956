package account

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	endpoints "github.com/aws/smithy-go/endpoints"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
)

type awsAccount struct {
	Options
	config aws.Config
	asg    *autoscaling.Client
	ec2    *ec2.Client
	eks    *eks.Client
	// endpoints is keyed by the service name that appears in a request's signature.
	endpoints map[string]endpoints.Endpoint
}

func openAWS(ctx context.Context, o Options) (vendor, error) {
	config, err := amazon.Config(ctx, o.Region, cloud.Options{})
	if err != nil {
		return nil, err
	}
	caller, err := sts.NewFromConfig(config).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("asking whose the AWS credentials are: %w", err)
	}
	if id := aws.ToString(caller.Account); id != o.ID {
		return nil, fmt.Errorf("the credentials belong to account %s, not %s", id, o.ID)
	}
	a := &awsAccount{
		Options: o, config: config, endpoints: map[string]endpoints.Endpoint{},
		asg: autoscaling.NewFromConfig(config), ec2: ec2.NewFromConfig(config), eks: eks.NewFromConfig(config),
	}
	var errs [5]error
	a.endpoints["autoscaling"], errs[0] = autoscaling.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx,
		autoscaling.EndpointParameters{Region: &o.Region, Endpoint: a.asg.Options().BaseEndpoint})
	a.endpoints["ec2"], errs[1] = ec2.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx,
		ec2.EndpointParameters{Region: &o.Region, Endpoint: a.ec2.Options().BaseEndpoint})
	a.endpoints["eks"], errs[2] = eks.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx,
		eks.EndpointParameters{Region: &o.Region, Endpoint: a.eks.Options().BaseEndpoint})
	a.endpoints["ssm"], errs[3] = ssm.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx,
		ssm.EndpointParameters{Region: &o.Region, Endpoint: ssm.NewFromConfig(config).Options().BaseEndpoint})
	a.endpoints["sts"], errs[4] = sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx,
		sts.EndpointParameters{Region: &o.Region, Endpoint: sts.NewFromConfig(config).Options().BaseEndpoint})
	return a, errors.Join(errs[:]...)
}

var signedService = regexp.MustCompile(`/([a-z0-9]+)/aws4_request`)

func serviceOf(r *http.Request) string {
	if match := signedService.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		return match[1]
	}
	return ""
}

// RoundTrip signs the request anew, since a signature covers the host.
func (a *awsAccount) RoundTrip(r *http.Request) (*http.Response, error) {
	service := serviceOf(r)
	endpoint, known := a.endpoints[service]
	if !known {
		return nil, fmt.Errorf("the relay has no endpoint for %q", service)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	out, err := http.NewRequestWithContext(r.Context(), r.Method, strings.TrimRight(endpoint.URI.String(), "/")+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header = r.Header
	credentials, err := a.config.Credentials.Retrieve(r.Context())
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(body)
	if err := signer.NewSigner().SignHTTP(r.Context(), credentials, out, hex.EncodeToString(sum[:]), service, a.Region, time.Now()); err != nil {
		return nil, err
	}
	return a.asg.Options().HTTPClient.Do(out)
}

var targetParameter = regexp.MustCompile(`^(AutoScalingGroupName|LaunchTemplate(Name|Id)|(Tags\.member\.\d+\.)?ResourceId(\.\d+)?|InstanceIds?(\.member)?(\.\d+)?)$`)

func (a *awsAccount) targets(r *http.Request, body []byte) (targets []string, write bool) {
	switch service := serviceOf(r); {
	case service == "ssm":
		return nil, !strings.HasPrefix(r.Header.Get("X-Amz-Target"), "AmazonSSM.Get")
	case service == "eks" && strings.HasSuffix(r.URL.Path, "/node-groups"):
		var named struct{ NodegroupName string }
		_ = json.Unmarshal(body, &named) // the name stays empty, so the relay refuses a write
		return []string{named.NodegroupName}, r.Method != http.MethodGet
	case service == "eks":
		return []string{r.URL.Path}, r.Method != http.MethodGet
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, true
	}
	for key, values := range form {
		if targetParameter.MatchString(key) {
			targets = append(targets, values...)
		}
	}
	return targets, !strings.HasPrefix(form.Get("Action"), "Describe") && form.Get("Action") != "GetCallerIdentity"
}
