package check

import (
	"fmt"
	"strings"
	"testing"
)

func TestBackends(t *testing.T) {
	service := func(groups ...string) string {
		var backends []string
		for _, name := range groups {
			backends = append(backends, `{"group": "https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroups/`+name+`"}`)
		}
		return `{"name": "web", "project": "p", "backend": [` + strings.Join(backends, ",") + `]}`
	}
	change := func(kind, action, before, after string) string {
		return fmt.Sprintf(`{"address": "%s.x", "mode": "managed", "type": %[1]q, "change": {"actions": [%q], "before": %s, "after": %s}}`, kind, action, before, after)
	}
	edit := func(before, after string) string { return change(serviceTypes[0], "update", before, after) }
	const idle, busy = `{"name": "a", "zone": "z", "target_size": 0}`, `{"name": "a", "zone": "z", "target_size": 3}`
	for _, c := range []struct{ name, changes, drift, want string }{
		{"drover's backend is removed", edit(service("a", "b"), service("b")), "", "backend-removed"},
		{"so is one with machines", edit(service("a"), service()) + "," + change(zonalMIG, "no-op", busy, busy), "", "backend-removed"},
		{"an empty group may leave", edit(service("a"), service()) + "," + change(zonalMIG, "no-op", idle, idle), "", ""},
		{"a backend is added", edit(service("a"), service("a", "b")), "", ""},
		{"its group is destroyed", edit(service("a"), service("a")) + "," + change(zonalMIG, "delete", idle, "null"), "", "backend-gone"},
		{"a handover has replaced its group", edit(service("b"), service("a", "b")), edit(service("a"), service("b")), "backend-gone"},
	} {
		plan, err := Read(strings.NewReader(`{"format_version": "1.2", "planned_values": {}, "resource_changes": [` + c.changes + `], "resource_drift": [` + c.drift + `]}`))
		if err != nil {
			t.Fatal(err)
		}
		report, err := plan.Check()
		var got []string
		for _, f := range report.Findings {
			got = append(got, f.Rule.ID)
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v and %v, want %q", c.name, got, err, c.want)
		}
	}
}
