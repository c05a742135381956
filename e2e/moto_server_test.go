//go:build integration

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

const motoCluster = "main"

// moto is a running moto_server, in which each world has an account.
type moto struct {
	url *url.URL
	// network is the same in every account.
	network motoNetwork

	// mu lets one request in at a time: moto's models are not safe for threads,
	// and a correction must look like one call.
	mu       sync.Mutex
	accounts int
}

// motoNetwork holds the ids that moto picks. There is a subnet for each of awsZones.
type motoNetwork struct {
	vpc, securityGroup string
	subnets            [2]string
}

var motoAddress = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)

func startMoto(t *testing.T) *moto {
	t.Helper()
	program, err := exec.LookPath("moto_server")
	mustBeInstalled(t, err)
	home := offlineWorld(t)
	// One image in place of moto's thousand, which it would load for each account.
	images := filepath.Join(home.dir, "images.json")
	must(t, os.WriteFile(images, fmt.Appendf(nil, `[{"ami_id": %q, "name": "nodes", "architecture": "x86_64", "root_device_type": "ebs"}]`, anyImage), 0o600))
	log, err := os.Create(filepath.Join(home.dir, "log"))
	must(t, err)
	logged := func() string {
		text, err := os.ReadFile(log.Name())
		must(t, err)
		return string(text)
	}

	server := exec.Command(program, "--host", "127.0.0.1", "--port", "0")
	server.Env, server.Stderr = append(home.env, "PATH="+os.Getenv("PATH"), "MOTO_AMIS_PATH="+images), log
	must(t, server.Start())
	t.Cleanup(func() {
		_, _ = server.Process.Kill(), server.Wait() // both fail only to say that it has ended
		must(t, log.Close())
		if _, crash, found := strings.Cut(logged(), "Traceback"); found && t.Failed() {
			t.Logf("moto's first crash:%.6000s", crash)
		}
	})
	home.eventually("moto to listen", func() bool { return motoAddress.MatchString(logged()) })

	m := &moto{}
	m.url, err = url.Parse(motoAddress.FindStringSubmatch(logged())[1])
	must(t, err)
	_, m.network = m.openAccount(t)
	return m
}

// world returns an empty account, which drover reaches as users reach AWS.
func (m *moto) world(t *testing.T) *world {
	t.Helper()
	account, network := m.openAccount(t)
	if network != m.network {
		t.Fatalf("want the ids %v in every account, got %v", m.network, network)
	}
	w := offlineWorld(t)
	w.tap, w.cloud = &tap{cloud: newMotoProxy(t, account)}, account
	server := httptest.NewServer(w.tap)
	t.Cleanup(server.Close)
	w.url = server.URL
	w.env = append(w.env, "AWS_ENDPOINT_URL="+w.url, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	return w
}

// localise puts moto's ids in place of those that the sandbox makes up on first mention.
func (m *moto) localise(s subject) subject {
	s.header = strings.NewReplacer("subnet-0000000a", m.network.subnets[0], "subnet-0000000b", m.network.subnets[1]).Replace(s.header)
	return s
}

// motoAccount is one account. Its clients go straight to moto, past the proxy.
type motoAccount struct {
	moto *moto
	id   string
	asg  *autoscaling.Client
	ec2  *ec2.Client
	eks  *eks.Client
}

// RoundTrip sends a request to the account.
func (a *motoAccount) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Moto-Account-Id", a.id)
	return http.DefaultTransport.RoundTrip(r)
}

// openAccount makes an account with a network and an EKS cluster.
func (m *moto) openAccount(t *testing.T) (*motoAccount, motoNetwork) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts++
	a := &motoAccount{moto: m, id: fmt.Sprintf("1%011d", m.accounts)}
	cfg := awsConfig(t, m.url.String())
	cfg.HTTPClient = &http.Client{Transport: a}
	a.asg, a.ec2, a.eks = autoscaling.NewFromConfig(cfg), ec2.NewFromConfig(cfg), eks.NewFromConfig(cfg)

	// The first call fills the account, which uses up some of moto's random ids.
	_, err := a.ec2.DescribeVpcs(t.Context(), nil)
	must(t, err)
	// One fleet file serves all the worlds of a case, so their networks need the
	// same ids. No other id may repeat, hence the second seed.
	a.post(t, "/moto-api/seed?a=0", "", nil)
	network := a.createNetwork(t)
	a.post(t, fmt.Sprint("/moto-api/seed?a=", m.accounts), "", nil)

	_, err = a.eks.CreateCluster(t.Context(), &eks.CreateClusterInput{
		Name: aws.String(motoCluster), Version: aws.String("1.34"), RoleArn: aws.String("arn:aws:iam::" + a.id + ":role/cluster"),
		ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: network.subnets[:]},
	})
	must(t, err)
	return a, network
}

func (a *motoAccount) createNetwork(t *testing.T) motoNetwork {
	t.Helper()
	vpc, err := a.ec2.CreateVpc(t.Context(), &ec2.CreateVpcInput{CidrBlock: aws.String("10.0.0.0/16")})
	must(t, err)
	firewall, err := a.ec2.CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{
		VpcId: vpc.Vpc.VpcId, GroupName: aws.String("nodes"), Description: aws.String("nodes"),
	})
	must(t, err)
	network := motoNetwork{vpc: *vpc.Vpc.VpcId, securityGroup: *firewall.GroupId}
	for i, zone := range awsZones {
		subnet, err := a.ec2.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{
			VpcId: vpc.Vpc.VpcId, AvailabilityZone: &zone, CidrBlock: aws.String(fmt.Sprintf("10.0.%d.0/24", i)),
		})
		must(t, err)
		network.subnets[i] = *subnet.Subnet.SubnetId
	}
	return network
}

// post calls a service for which the module has no SDK, or with none moto's own API.
func (a *motoAccount) post(t *testing.T, path, service string, form url.Values) []byte {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, a.moto.url.String()+path, strings.NewReader(form.Encode()))
	must(t, err)
	if service != "" {
		// moto routes by the signature's scope, and checks nothing else of it.
		req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20000101/"+awsRegion+"/"+service+"/aws4_request")
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := a.RoundTrip(req)
	must(t, err)
	reply, err := io.ReadAll(resp.Body)
	must(t, err)
	if must(t, resp.Body.Close()); resp.StatusCode != http.StatusOK {
		t.Fatalf("%s%s: %s: %s", service, path, resp.Status, reply)
	}
	return reply
}
