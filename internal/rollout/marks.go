package rollout

import (
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
)

// MarkNodes calls want for each machine that has a Node, and returns the nodes whose marks must change.
func MarkNodes(v View, machines []cloud.Machine, want func(cloud.Machine, nodes.Marks) nodes.Marks) []NodeMarks {
	var changes []NodeMarks
	for _, m := range machines {
		node, joined := v.Nodes[m.ProviderID]
		if !joined {
			continue
		}
		marks := want(m, node.Marks)
		// If someone else has cordoned the node, drover relies on that cordon and does not record it as its own.
		marks.Cordoned = marks.Cordoned && (node.Marks.Cordoned || !node.CordonedByOthers)
		if marks != node.Marks {
			changes = append(changes, NodeMarks{Node: node, Marks: marks})
		}
	}
	return changes
}

// Unmark takes drover's marks off the nodes of a unit whose run has ended.
type Unmark struct {
	Unit
	// Failed keeps the cordons in place, so that drained nodes are still empty for the next run.
	Failed bool
}

// Reads implements Strategy.
func (u Unmark) Reads(*Memory) Reads {
	r := ReadsOf(u.Unit)
	r.Reusable = !u.Failed
	return r
}

// Next implements Strategy.
func (u Unmark) Next(v View, _ *Memory) Decision {
	marks := MarkNodes(v, Existing(v.Units[u.Resource]), func(_ cloud.Machine, marks nodes.Marks) nodes.Marks {
		return nodes.Marks{Cordoned: marks.Cordoned && u.Failed}
	})
	return Decision{Marks: marks, Done: true}
}

// MarkAhead marks the old nodes of a unit whose turn has yet to come, so that pods
// are not moved onto them only to be moved again.
type MarkAhead struct{ Unit }

// Reads implements Strategy.
func (a MarkAhead) Reads(*Memory) Reads { return ReadsOf(a.Unit) }

// Next implements Strategy.
func (a MarkAhead) Next(v View, _ *Memory) Decision {
	marks := MarkNodes(v, Existing(v.Units[a.Resource]), func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		marks.Old = marks.Old || m.Outdated || a.Kept() == 0
		return marks
	})
	return Decision{Marks: marks, Done: true}
}
