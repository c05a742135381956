package aws

import (
	"regexp"
	"strings"
	"time"
)

const stsVersion = "2011-06-15"

var stsActions = map[string]queryAction{
	"AssumeRole":        fromForm((*region).assumeRole),
	"GetCallerIdentity": fromForm((*region).callerIdentity),
}

var (
	accountKey = regexp.MustCompile(`^\d{12}$`)
	roleARN    = regexp.MustCompile(`^arn:aws[-a-z]*:iam::(\d{12}):role/.+$`)
)

// regionKey returns the key in regions of the state that a request works on. An access key of 12 digits selects the
// account with that number. Any other key selects the default account.
func (s scope) regionKey() string {
	if s.accessKey == accountID || !accountKey.MatchString(s.accessKey) {
		return s.region
	}
	return s.region + "/" + s.accessKey
}

func splitRegionKey(key string) (region, account string) {
	region, account, isOther := strings.Cut(key, "/")
	if !isOther {
		account = accountID
	}
	return region, account
}

type identityOutput struct{ Account, Arn, UserID string }

func (r *region) callerIdentity(none) (*identityOutput, error) {
	return &identityOutput{Account: r.account, Arn: "arn:aws:iam::" + r.account + ":user/sandbox", UserID: "AIDASANDBOX"}, nil
}

type assumedRole struct {
	Credentials struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
}

// assumeRole grants any role to any caller. The access key that it returns is the role's account number.
func (r *region) assumeRole(in struct{ RoleArn, RoleSessionName string }) (*assumedRole, error) {
	role := roleARN.FindStringSubmatch(in.RoleArn)
	if role == nil || len(in.RoleSessionName) < 2 {
		return nil, validationError("RoleArn must be the ARN of a role, and RoleSessionName must have at least 2 characters.")
	}
	var out assumedRole
	c := &out.Credentials
	c.AccessKeyID, c.SecretAccessKey, c.SessionToken, c.Expiration = role[1], "sandbox", "sandbox", r.now.Add(time.Hour)
	return &out, nil
}
