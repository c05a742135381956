package amazon

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/suggest"
)

// identityTime limits the call to STS when the account is only displayed. A private network may have no route to STS.
const identityTime = 5 * time.Second

var (
	accountID = regexp.MustCompile(`^\d{12}$`)
	roleARN   = regexp.MustCompile(`^arn:[-a-z]+:iam::(\d{12}):role/\S+$`)
)

// Connect returns a fleet's clients, which assume the fleet's role if it names one.
// It makes requests only if a group takes its zones from a subnet look-up.
func Connect(ctx context.Context, f *fleet.Fleet, options cloud.Options) (*API, error) {
	api, err := cloud.ShareAlways(ctx, "sign in to AWS", func() (*API, error) {
		cfg, err := configOf(ctx, f, options)
		if err != nil {
			return nil, err
		}
		return NewAPI(cfg, options.Pace), nil
	})
	if err != nil {
		return nil, err
	}
	return api, (&LookUps{API: api, Fleet: f}).findZones(ctx)
}

func configOf(ctx context.Context, f *fleet.Fleet, options cloud.Options) (aws.Config, error) {
	cfg, err := Config(ctx, f.Region(), options)
	if role := f.Access().AssumeRole; role != "" && err == nil {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = "drover"
		}))
	}
	return cfg, err
}

// Guard checks that the credentials are for the account that the fleet file means. It implements cloud.AccountGuard.
type Guard struct {
	API   *API
	Fleet *fleet.Fleet

	account  atomic.Pointer[string]
	verified atomic.Bool
}

// Account implements cloud.AccountGuard.
func (g *Guard) Account(ctx context.Context) (string, error) {
	if known := g.account.Load(); known != nil {
		return *known, nil
	}
	const call = "ask which account is in use"
	pinned, in := g.Fleet.Access().Account, &sts.GetCallerIdentityInput{}
	if pinned == "" {
		ctx, cancel := context.WithTimeout(ctx, identityTime)
		defer cancel()
		// The account is only displayed, so a failure leaves it blank.
		out, _ := cloud.ShareAlways(ctx, call, func() (*sts.GetCallerIdentityOutput, error) {
			return request(ctx, call, g.API.sts.GetCallerIdentity, in)
		})
		g.account.Store(new(aws.ToString(ptr.Deref(out).Account)))
		return *g.account.Load(), nil
	}
	out, err := Get(ctx, g.API.Pace, call, g.API.sts.GetCallerIdentity, in)
	if err != nil {
		return "", err
	}
	if account := aws.ToString(out.Account); account != pinned {
		return account, fmt.Errorf("%s: the file is for account %s, and the credentials are for account %s; is AWS_PROFILE right?",
			g.Fleet.Source.At(string(g.Fleet.Platform()), "account"), pinned, account)
	}
	g.account.Store(&pinned)
	return pinned, nil
}

// VerifyAccount checks the account by its id if the file gives one, and otherwise by the file's subnets.
// After one success it makes no more requests. Watchers call it before they list anything, because they may write at any time afterwards.
func (g *Guard) VerifyAccount(ctx context.Context) (err error) {
	switch {
	case g.verified.Load():
	case g.Fleet.Access().Account != "":
		_, err = g.Account(ctx)
	default:
		err = g.CheckAccount(ctx, &cloud.Findings{})
	}
	g.verified.Store(err == nil)
	return err
}

// CheckAccount implements cloud.AccountGuard. If the file names neither an account nor a role, it checks that at
// least one of the file's subnets exists. Subnet ids differ between accounts, whereas group names are often the same.
func (g *Guard) CheckAccount(ctx context.Context, found *cloud.Findings) error {
	f := g.Fleet
	if f.Access() != (fleet.AWSAccess{}) {
		return nil
	}
	ids := map[string][]string{}
	for _, set := range f.SubnetSets() {
		for zone, inZone := range set.ByZone {
			ids[zone] = append(ids[zone], inZone...)
		}
	}
	if len(ids) == 0 {
		found.Warnf("nothing in fleet %s says which account it is for; set %s.account", f.Name, f.Platform())
		return nil
	}
	subnets, err := g.API.subnetsByZone(ctx, ids)
	switch {
	case found.Denied(err, "ec2:DescribeSubnets", "that this is the account that the file is for; set "+string(f.Platform())+".account"):
	case err != nil:
		return err
	case len(subnets) == 0:
		account, _ := g.Account(ctx)
		return fmt.Errorf("%s: none of these subnets exists in %s of account %s; is AWS_PROFILE right? If it is, say so with %s.account",
			f.Source.At(string(f.Platform()), "subnets"), f.Region(), cmp.Or(account, "(unknown)"), f.Platform())
	}
	return nil
}

// CheckAccess checks a fleet's account and role, offline.
func CheckAccess(f *fleet.Fleet, r *fleet.Report) {
	access, at := f.Access(), f.Source.At(string(f.Platform()))
	if access.Account != "" && !accountID.MatchString(access.Account) {
		r.Errorf(at.At("account"), "%q is not an account id, which has 12 digits", suggest.Clip(access.Account))
	}
	if role := roleARN.FindStringSubmatch(ptr.Deref(f.EKS).NodeRole); role != nil && access.Account != "" && role[1] != access.Account {
		r.Warnf(at.At("nodeRole"), "the role is in account %s, and EKS takes only one of the fleet's own, %s", role[1], access.Account)
	}
	switch role := roleARN.FindStringSubmatch(access.AssumeRole); {
	case access.AssumeRole == "":
	case role == nil:
		r.Errorf(at.At("assumeRole"), "assumeRole must be a role's ARN, such as arn:aws:iam::123456789012:role/drover")
	case access.Account != "" && role[1] != access.Account:
		r.Errorf(at.At("assumeRole"), "the role is in account %s, and the fleet in %s", role[1], access.Account)
	}
}
