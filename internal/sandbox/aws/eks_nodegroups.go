package aws

import "time"

const maxNodegroups = 30

const (
	nodegroupCreating     = "CREATING"
	nodegroupActive       = "ACTIVE"
	nodegroupUpdating     = "UPDATING"
	nodegroupDegraded     = "DEGRADED"
	nodegroupDeleting     = "DELETING"
	nodegroupCreateFailed = "CREATE_FAILED"
)

// nodegroup is an EKS managed node group. Its machines belong to a backing Auto Scaling group, and it changes state during
// that group's turns.
type nodegroup struct {
	Spec                 nodegroupSpec
	ARN, Cluster, Status string
	Created, Modified    time.Time
	Issues               []issue   `json:",omitempty"`
	Updates              []*update `json:",omitempty"`
	Request              receipt   `json:",omitzero"`
	// Group and Template name what EKS made for the node group.
	Group, Template string
	// SyncAt is when desiredSize next catches up with the Auto Scaling group.
	SyncAt time.Time `json:",omitzero"`
}

type issue struct {
	Code        string   `json:"code"`
	Message     string   `json:"message"`
	ResourceIDs []string `json:"resourceIds"`
}

type nodegroupView struct {
	nodegroupSpec
	ARN        string  `json:"nodegroupArn"`
	Cluster    string  `json:"clusterName"`
	Status     string  `json:"status"`
	CreatedAt  float64 `json:"createdAt"`
	ModifiedAt float64 `json:"modifiedAt"`
	Health     struct {
		Issues []issue `json:"issues"`
	} `json:"health"`
	Resources *nodegroupResources `json:"resources,omitempty"`
}

type nodegroupResources struct {
	Groups []groupName `json:"autoScalingGroups"`
}

type groupName struct {
	Name string `json:"name"`
}

type nodegroupOutput struct {
	Nodegroup nodegroupView `json:"nodegroup"`
}

func (r *region) viewNodegroup(n *nodegroup) *nodegroupOutput {
	v := nodegroupView{
		nodegroupSpec: n.Spec, ARN: n.ARN, Cluster: n.Cluster, Status: n.Status,
		CreatedAt: epochSeconds(n.Created), ModifiedAt: epochSeconds(n.Modified),
	}
	v.Subnets = reordered(v.Subnets)
	v.Health.Issues = append([]issue{}, n.Issues...)
	// A node group does not list its Auto Scaling group until one operation time after its creation.
	if !r.now.Before(n.Created.Add(r.world.OperationTime)) {
		v.Resources = &nodegroupResources{[]groupName{{n.Group}}}
	}
	return &nodegroupOutput{v}
}

func (r *region) findNodegroup(request jsonRequest) (*nodegroup, error) {
	c, err := r.cluster(request.cluster)
	if err != nil {
		return nil, err
	}
	if n := c.Nodegroups[request.nodegroup]; n != nil {
		return n, nil
	}
	// Guess: this error, and the one for a name that is taken.
	return nil, resourceNotFound("No node group found for name: %s.", request.nodegroup)
}

type createNodegroupInput struct {
	nodegroupSpec
	ClientRequestToken string `json:"clientRequestToken"`
}

func (r *region) createNodegroup(request jsonRequest, in createNodegroupInput) (*nodegroupOutput, error) {
	c, err := r.cluster(request.cluster)
	if err != nil {
		return nil, err
	}
	sent := receiptFor(in.ClientRequestToken, in)
	if n := c.Nodegroups[in.NodegroupName]; n != nil {
		if n.Request.sameToken(sent) && n.Request == sent {
			return r.viewNodegroup(n), nil
		}
		return nil, resourceInUse("NodeGroup already exists with name %s and cluster name %s", in.NodegroupName, c.Name)
	}
	if len(c.Nodegroups) >= maxNodegroups {
		return nil, badRequest("ResourceLimitExceededException", "A cluster may have at most %d node groups.", maxNodegroups)
	}
	n, err := r.addNodegroup(c, in.nodegroupSpec)
	if err != nil {
		return nil, err
	}
	n.Request = sent
	return r.viewNodegroup(n), nil
}

func (r *region) addNodegroup(c *cluster, spec nodegroupSpec) (*nodegroup, error) {
	if err := spec.complete(); err != nil {
		return nil, err
	}
	image, err := r.firstImage(&spec)
	if err != nil {
		return nil, err
	}
	id := r.newUUID()
	n := &nodegroup{
		Spec: spec, Cluster: c.Name, Status: nodegroupCreating, Created: r.now, Modified: r.now,
		ARN:   r.arn("eks", "nodegroup/"+c.Name+"/"+spec.NodegroupName+"/"+id),
		Group: "eks-" + spec.NodegroupName + "-" + id, Template: "eks-" + id,
	}
	n.adopt(image)
	c.Nodegroups[spec.NodegroupName] = n
	r.addBackingGroup(n, image)
	return n, nil
}

func (n *nodegroup) adopt(image nodeImage) {
	n.Spec.Version, n.Spec.ReleaseVersion, n.Spec.LaunchTemplate = image.Version, image.Release, image.Template
}

func (r *region) describeNodegroup(request jsonRequest, _ none) (*nodegroupOutput, error) {
	n, err := r.findNodegroup(request)
	if err != nil {
		return nil, err
	}
	return r.viewNodegroup(n), nil
}

type nodegroupsOutput struct {
	Nodegroups []string `json:"nodegroups"`
	NextToken  string   `json:"nextToken,omitempty"`
}

func (r *region) listNodegroups(request jsonRequest, _ none) (*nodegroupsOutput, error) {
	c, err := r.cluster(request.cluster)
	if err != nil {
		return nil, err
	}
	names, next, err := paginate(r, sortedKeys(c.Nodegroups), func(name string) string { return name }, request.page(), pageSizes{1, 100, 100})
	return &nodegroupsOutput{names, next}, err
}

func (r *region) deleteNodegroup(request jsonRequest, _ none) (*nodegroupOutput, error) {
	n, err := r.findNodegroup(request)
	if err != nil {
		return nil, err
	}
	if n.Status == nodegroupUpdating {
		// Guess: an update has to end first.
		return nil, resourceInUse("Nodegroup cannot be deleted while it is being updated")
	}
	n.Status, n.Modified = nodegroupDeleting, r.now
	if g := r.Groups[n.Group]; g != nil {
		r.startDeleting(g)
	} else {
		r.backingGroupGone(owner{n.Cluster, n.Spec.NodegroupName})
	}
	return r.viewNodegroup(n), nil
}
