package amazon

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func TestAWatchForgetsWhatHasGone(t *testing.T) {
	old, current := TemplateRef{ID: "lt-1", Name: "web", Version: "1"}, TemplateRef{ID: "lt-1", Name: "web", Version: "2"}
	w := &Watch{
		templates: &Templates{
			byName:   map[string]template{"web": {id: "lt-1", name: "web", latest: "2"}},
			versions: map[TemplateRef]*Version{old: {}, current: {}},
		},
		full:       map[string]time.Time{"web": {}, "gone": {}},
		nodegroups: map[string]describedNodegroup{"web": {}, "gone": {}},
	}
	var g Group
	g.AutoScalingGroupName = aws.String("web")
	g.LaunchTemplate = &types.LaunchTemplateSpecification{LaunchTemplateName: aws.String("web"), Version: aws.String(latestVersion)}
	w.keepOnly([]*Group{&g})
	if len(w.full) != 1 || len(w.nodegroups) != 1 || len(w.templates.versions) != 1 || w.templates.cached(current) == nil {
		t.Errorf("kept %v, %v and %v", w.full, w.nodegroups, w.templates.versions)
	}
}
