package aws

import "time"

const updateInProgress = "InProgress"

// update is one asynchronous change of a node group. While it runs, it holds
// either Config or Roll.
type update struct {
	ID, Type, Status string
	Created          time.Time
	Params           []updateParam
	Errors           []updateError `json:",omitempty"`
	Request          receipt       `json:",omitzero"`
	Config           *configChange `json:",omitempty"`
	Roll             *roll         `json:",omitempty"`
}

type updateParam struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

type updateError struct {
	Code    string `json:"errorCode"`
	Message string `json:"errorMessage"`
}

type updateOutput struct {
	Update updateView `json:"update"`
}

type updateView struct {
	ID        string        `json:"id"`
	Type      string        `json:"type"`
	Status    string        `json:"status"`
	CreatedAt float64       `json:"createdAt"`
	Params    []updateParam `json:"params"`
	Errors    []updateError `json:"errors"`
}

func (u *update) view() *updateOutput {
	return &updateOutput{updateView{u.ID, u.Type, u.Status, epochSeconds(u.Created), u.Params, append([]updateError{}, u.Errors...)}}
}

func (n *nodegroup) runningUpdate() *update {
	if last := len(n.Updates) - 1; last >= 0 && n.Updates[last].Status == updateInProgress {
		return n.Updates[last]
	}
	return nil
}

// startUpdate starts the update that prepare returns, unless the request is a
// retry or the node group is busy.
func (r *region) startUpdate(request jsonRequest, sent receipt, prepare func(*nodegroup, *group) (*update, error)) (*updateOutput, error) {
	n, err := r.findNodegroup(request)
	if err != nil {
		return nil, err
	}
	for _, u := range n.Updates {
		if u.Request.sameToken(sent) {
			if u.Request != sent {
				return nil, invalidParameter("The clientRequestToken %s was already used with different parameters.", sent.Token)
			}
			return u.view(), nil
		}
	}
	g, degraded := r.Groups[n.Group], n.Status == nodegroupDegraded
	notActive := resourceInUse("Nodegroup cannot be updated as it is currently not in Active State")
	if degraded && n.Issues[0].Code != launchFailures {
		return nil, badRequest("InvalidRequestException", "Nodegroup health has issues other than [ %s, InstanceLimitExceeded, InsufficientFreeAddresses ]", launchFailures)
	}
	if n.Status != nodegroupActive && !degraded || g.deleting() {
		return nil, notActive
	}
	u, err := prepare(n, g)
	if err != nil {
		return nil, err
	}
	// Guess: a degraded node group accepts a version update, but no configuration update.
	if degraded && u.Roll == nil {
		return nil, notActive
	}
	u.ID, u.Status, u.Created, u.Request = r.newUUID(), updateInProgress, r.now, sent
	n.Updates, n.Status, n.Modified = append(n.Updates, u), nodegroupUpdating, r.now
	g.wake(r.now)
	return u.view(), nil
}

func (t *turn) stepUpdate(n *nodegroup, u *update) {
	if !t.reached(u.Created.Add(t.world.OperationTime)) {
		return
	}
	if u.Roll != nil {
		t.stepRoll(n, u)
		return
	}
	u.Config.apply(n, t.g)
	n.endUpdate(u, t.now, nil)
	t.again()
}

func (n *nodegroup) endUpdate(u *update, now time.Time, failure *updateError) {
	u.Status, u.Config, u.Roll = "Successful", nil, nil
	if failure != nil {
		u.Status, u.Errors = "Failed", []updateError{*failure}
	}
	n.Status, n.Modified = nodegroupActive, now
}

// updatesOf returns a node group's updates. A request that names no node group asks for the cluster's updates, and the fake has none.
func (r *region) updatesOf(request jsonRequest) ([]*update, error) {
	if request.nodegroup == "" {
		_, err := r.cluster(request.cluster)
		return nil, err
	}
	n, err := r.findNodegroup(request)
	if err != nil {
		return nil, err
	}
	return n.Updates, nil
}

func (r *region) describeUpdate(request jsonRequest, _ none) (*updateOutput, error) {
	updates, err := r.updatesOf(request)
	if err != nil {
		return nil, err
	}
	for _, u := range updates {
		if u.ID == request.update {
			return u.view(), nil
		}
	}
	return nil, resourceNotFound("No update found for ID: %s", request.update)
}

type updatesOutput struct {
	UpdateIDs []string `json:"updateIds"`
	NextToken string   `json:"nextToken,omitempty"`
}

func (r *region) listUpdates(request jsonRequest, _ none) (*updatesOutput, error) {
	updates, err := r.updatesOf(request)
	if err != nil {
		return nil, err
	}
	// Guess: updates are not listed in order of age.
	id := func(u *update) string { return u.ID }
	updates, next, err := paginate(r, updates, id, request.page(), pageSizes{1, 100, 100})
	return &updatesOutput{convert(updates, id), next}, err
}
