package aws

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	clusterVersion = "1.34"
	// firstNodegroup is the node group that every cluster comes with.
	firstNodegroup = "first-nodes"
)

var firstSubnets = []string{"subnet-05a4db0c50000000a", "subnet-05a4db0c50000000b"}

// clusterSubnets are the subnets of every cluster.
var clusterSubnets = append(slices.Clip(firstSubnets), "subnet-05a4db0c50000000c")

type cluster struct {
	Name          string
	Created       time.Time
	Tags          tags
	Nodegroups    map[string]*nodegroup
	AccessEntries []accessEntry `json:",omitempty"`
}

var validClusterName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]{0,99}$`) })

// cluster returns the named cluster. It creates the cluster the first time that a request mentions it.
func (r *region) cluster(name string) (*cluster, error) {
	if c := r.Clusters[name]; c != nil {
		return c, nil
	}
	if !validClusterName().MatchString(name) {
		return nil, invalidParameter("The cluster name '%s' must match %s", name, validClusterName())
	}
	// Create the cluster an hour in the past, in a world with no capacity limits, so that its first node group is already running.
	calm, past := *r.world, *r
	calm.Stockouts, calm.Outages, calm.SpotStock, calm.Quotas = nil, nil, nil, nil
	past.world, past.now = &calm, r.now.Add(-time.Hour-calm.BootTime-calm.OperationTime)
	c := &cluster{Name: name, Created: past.now, Tags: tags{}, Nodegroups: map[string]*nodegroup{}}
	first, err := past.addNodegroup(c, nodegroupSpec{
		NodegroupName: firstNodegroup, Subnets: firstSubnets,
		NodeRole: "arn:aws:iam::" + accountID + ":role/" + firstNodegroup,
	})
	if err != nil {
		return nil, err
	}
	r.Clusters[name] = c
	past.now = r.now
	past.catchUp(r.Groups[first.Group])
	return c, nil
}

type clusterView struct {
	Name                 string  `json:"name"`
	ARN                  string  `json:"arn"`
	Status               string  `json:"status"`
	Version              string  `json:"version"`
	Endpoint             string  `json:"endpoint"`
	RoleARN              string  `json:"roleArn"`
	CreatedAt            float64 `json:"createdAt"`
	Tags                 tags    `json:"tags"`
	CertificateAuthority struct {
		Data string `json:"data"`
	} `json:"certificateAuthority"`
	Network struct {
		IPFamily    string `json:"ipFamily"`
		ServiceCIDR string `json:"serviceIpv4Cidr"`
	} `json:"kubernetesNetworkConfig"`
	VPC struct {
		ID            string   `json:"vpcId"`
		Subnets       []string `json:"subnetIds"`
		SecurityGroup string   `json:"clusterSecurityGroupId"`
	} `json:"resourcesVpcConfig"`
}

type clusterOutput struct {
	Cluster clusterView `json:"cluster"`
}

func (r *region) describeCluster(request jsonRequest, _ none) (*clusterOutput, error) {
	c, err := r.cluster(request.cluster)
	if err != nil {
		return nil, err
	}
	v := clusterView{
		Name: c.Name, ARN: r.arn("eks", "cluster/"+c.Name), Status: "ACTIVE", Version: clusterVersion,
		Endpoint: "https://" + strings.ToLower(c.Name) + ".eks.invalid", RoleARN: "arn:aws:iam::" + accountID + ":role/eks-cluster",
		CreatedAt: epochSeconds(c.Created), Tags: c.Tags,
	}
	v.CertificateAuthority.Data = base64.StdEncoding.EncodeToString([]byte("sandbox"))
	v.Network.IPFamily, v.Network.ServiceCIDR = "ipv4", "172.20.0.0/16"
	v.VPC.ID, v.VPC.Subnets, v.VPC.SecurityGroup = vpcID, clusterSubnets, r.clusterSecurityGroup(c.Name)
	return &clusterOutput{v}, nil
}
