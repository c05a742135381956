package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/drover-project/drover/internal/sandbox"
)

const (
	googlePlace = "-project demo-project -zones us-west1-b,us-west1-c"
	awsPlace    = "-account 123456789012 -zones us-east-1a,us-east-1b -subnets subnet-0000000a,subnet-0000000b"
	usersSecret = "the-users-secret"
)

var places = map[string]string{
	"gce": googlePlace, "gce-autoscaled": googlePlace + " -subnets inner", "gce-regional": googlePlace, "gke": googlePlace + " -cluster main",
	"aws": awsPlace, "eks": awsPlace + " -cluster main -node-role arn:aws:iam::123456789012:role/nodes",
}

// standIn is a sandbox in the place of a user's account. The suite reaches
// it as it would the real one: by credentials and the vendors' variables.
type standIn struct {
	*world
	on string
	// usersEnv is the environment of the user's shell.
	usersEnv []string
	// before is what the account held: a fleet whose groups are named as the cases' are.
	before string
	// others counts its machines, and those of a cluster's first pool.
	others int
}

func newStandIn(t *testing.T, on string) *standIn {
	cloud, err := sandbox.New(quick)
	must(t, err)
	r := &standIn{world: offlineWorld(t), on: on}
	r.serve(cloud, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body) // a cut body fails its signature
		req.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case !authentic(req, body):
			http.Error(w, "bad credentials", http.StatusUnauthorized)
		case bytes.Contains(body, []byte("Action=GetCallerIdentity")):
			_, _ = io.WriteString(w, "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>123456789012</Account></GetCallerIdentityResult></GetCallerIdentityResponse>")
		default:
			cloud.ServeHTTP(w, req)
		}
	}))
	r.usersEnv = append(sealedEnv(r.dir), "TMPDIR="+r.dir, "GOOGLE_OAUTH_ACCESS_TOKEN="+usersSecret,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+r.url+"/compute/v1/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER="+r.url+"/",
		"AWS_ENDPOINT_URL="+r.url, "AWS_ACCESS_KEY_ID=user", "AWS_SECRET_ACCESS_KEY="+usersSecret, "AWS_SESSION_TOKEN=session")
	r.apply(subjectNamed(on).fleet(group("web", 1, 4)))
	r.before, r.others = r.contents(), len(r.machines(""))
	r.tap.take()
	return r
}

var signature = regexp.MustCompile(`Credential=\w+/\d+/([^/]+)/([^/]+)/aws4_request, SignedHeaders=([^,]+)`)

// authentic checks a request's credentials as the clouds would. The test's own
// calls, which go by --sandbox, pass.
func authentic(r *http.Request, body []byte) bool {
	got := r.Header.Get("Authorization")
	scope := signature.FindStringSubmatch(got)
	if scope == nil || strings.Contains(got, "Credential=sandbox/") {
		return scope != nil || got == "" || got == "Bearer "+usersSecret
	}
	again := r.Clone(r.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(scope[3], ";") {
		if value := r.Header.Get(name); value != "" {
			again.Header.Set(name, value)
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")) // a bad date gives another signature
	user := aws.Credentials{AccessKeyID: "user", SecretAccessKey: usersSecret, SessionToken: "session"}
	err := signer.NewSigner().SignHTTP(r.Context(), user, again, fmt.Sprintf("%x", sha256.Sum256(body)), scope[2], scope[1], at)
	return err == nil && again.Header.Get("Authorization") == got
}

// contents leaves out the parameters, which exist on first mention.
func (r *standIn) contents() string {
	return regexp.MustCompile(`parameter/.*\n`).ReplaceAllString(r.ending(), "") + fmt.Sprint(r.machines(""))
}

// suite returns this test binary, set up as `make conformance` runs it.
func (r *standIn) suite(args string) *process {
	self, err := os.Executable()
	must(r.t, err)
	all := append([]string{"-test.run", "^TestRealAccount$", "-test.v", "-drover", binary, "-poll", "20ms", "-patience", "3m"}, strings.Fields(args)...)
	p := &process{Cmd: exec.CommandContext(r.t.Context(), self, all...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = r.dir, r.usersEnv, &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return p
}

func (r *standIn) flags() string { return "-on " + r.on + " " + places[r.on] }

func (r *standIn) want(code int, p *process, parts ...string) string {
	r.t.Helper()
	if p.Process == nil {
		must(r.t, p.Start())
	}
	if p.finish() != code || strings.Contains(p.String(), usersSecret) {
		r.t.Fatalf("want exit %d and no secret from %v", code, p)
	}
	wantText(r.t, p.stdout.String(), parts...)
	return p.stdout.String()
}

func (r *standIn) wantAsBefore() {
	r.t.Helper()
	if now := r.contents(); now != r.before {
		r.t.Fatalf("the account holds\n%s\nand held\n%s", now, r.before)
	}
}

func (r *standIn) machinesOfTheRun() int32 {
	units, _ := r.cloud.Units(r.t.Context()) // fails only once the test is over
	count := -r.others
	for _, u := range units {
		count += len(u.Machines)
	}
	return int32(count)
}

// onStandIns runs the tests side by side whatever the number of cores, since at a
// real cloud's pace they mostly sleep.
func onStandIns(t *testing.T, platforms []string, test func(*standIn)) {
	t.Parallel()
	done := make(chan struct{})
	for _, on := range platforms {
		go func() {
			t.Run(on, func(t *testing.T) { test(newStandIn(t, on)) })
			done <- struct{}{}
		}()
	}
	for range platforms {
		<-done
	}
}
