// Package amazon holds what the Auto Scaling and EKS adapters share:
// credentials, errors, launch templates, tags and scaling activities.
package amazon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/middleware"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/version"
)

// standInRegion signs requests to an endpoint when no region is named.
const standInRegion = "us-east-1"

// exchangeTime limits an HTTP exchange, so that a hanging fetch of credentials ends.
// The SDK lets such a fetch outlive the request that started it, and makes every later request wait for it.
const exchangeTime = 2 * time.Minute

// Config finds credentials and endpoints as the AWS CLI does; region "" means
// the ambient one. With Options.Endpoint set it reads no environment variable,
// shared file or instance metadata, and uses no proxy.
//
// The SDK's retries are off: reads go through cloud.Retry, and a write is
// repeated only by the executor, after a fresh read.
func Config(ctx context.Context, region string, o cloud.Options) (aws.Config, error) {
	noRetries := func() aws.Retryer { return aws.NopRetryer{} }
	userAgent := awsmiddleware.AddUserAgentKeyValue("drover", version.String())
	if o.Endpoint != "" {
		if o.Transport == nil {
			o.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
		}
		return aws.Config{
			Region:       cmp.Or(region, standInRegion),
			BaseEndpoint: aws.String(o.Endpoint),
			Credentials:  credentials.NewStaticCredentialsProvider(cmp.Or(o.SandboxAccount, "sandbox"), "sandbox", ""),
			HTTPClient: cloud.PeekAtPages((&http.Client{
				Transport:     o.Transport,
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			}).Do, nextToken),
			Retryer:    noRetries,
			APIOptions: []func(*middleware.Stack) error{plainBodies, keptBy(o.Limits), userAgent},
		}, nil
	}
	client := awshttp.NewBuildableClient().WithTimeout(exchangeTime)
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithAppID("drover"), config.WithHTTPClient(client))
	if err != nil {
		return aws.Config{}, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return aws.Config{}, errors.New("no AWS region; name one, or set AWS_REGION")
	}
	// Retries are turned off only after loading, so that the clients which fetch credentials keep theirs.
	// RetryMaxAttempts is cleared because AWS_MAX_ATTEMPTS would otherwise wrap the retryer and turn retries on again.
	cfg.Retryer, cfg.RetryMaxAttempts, cfg.HTTPClient = noRetries, 0, cloud.PeekAtPages(cfg.HTTPClient.Do, nextToken)
	cfg.APIOptions = append(cfg.APIOptions, plainBodies, keptBy(o.Limits), userAgent)
	return cfg, nil
}

// HasCredentials reports whether the environment or the shared files name any credentials. It does not ask the metadata service.
func HasCredentials(ctx context.Context) bool {
	env, err := config.NewEnvConfig()
	if err != nil || env.Credentials.HasKeys() || env.WebIdentityTokenFilePath != "" || env.SharedConfigProfile != "" {
		return err == nil
	}
	_, err = config.LoadSharedConfigProfile(ctx, config.DefaultSharedConfigProfile)
	return err == nil
}
