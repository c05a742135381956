package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEndCron(t *testing.T) {
	for _, c := range []struct {
		cron  string
		lasts time.Duration
		want  string
	}{
		{"0 8 * * MON-FRI", 10 * time.Hour, "0 18 * * MON-FRI"},
		{"30 20 * * MON-FRI", 11*time.Hour + 45*time.Minute, "15 8 * * 2,3,4,5,6"},
		{"0 20 * * FRI", 60 * time.Hour, "0 8 * * 1"},
		{"0 22 * * *", 8 * time.Hour, "0 6 * * *"},
		{"5 * * * *", 10 * time.Minute, "15 * * * *"},
		{"0 8,20 * * *", time.Hour, ""},
		{"0 20 1 * *", 12 * time.Hour, ""},
	} {
		if got, err := (Schedule{Cron: c.cron, Duration: Duration{c.lasts}}).EndCron(); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s for %s: got %q and %v, want %q", c.cron, c.lasts, got, err, c.want)
		}
	}
}

func TestWhatAPlatformCannotScaleOnIsRefused(t *testing.T) {
	const (
		aws   = "aws: {region: us-east-1}\ndefaults: {zones: [us-east-1a, us-east-1b]}"
		gce   = "gce: {project: p, region: us-west1}\ndefaults: {zones: [us-west1-a]}"
		eks   = "eks: {region: us-east-1, cluster: c}\ndefaults: {zones: [us-east-1a]}"
		daily = "name: a, cron: 0 8 * * *, duration: 4h"
	)
	for _, c := range [][3]string{
		{gce, "schedules: [{" + daily + ", max: 1}]", "only raises the min"},
		{eks, "schedules: [{" + daily + ", min: 3}]", "EKS has no schedules"},
		{aws, "schedules: [{" + daily + "}]", "needs min"},
		{aws, "schedules: [{" + daily + ", min: 10}]", "above the group's max"},
		{aws, "schedules: [{" + daily + ", min: 3, timeZone: Mars/Base}]", "not a time zone"},
		{aws, "schedules: [{name: a, cron: '@daily', duration: 1h, min: 3}]", "five fields"},
		{aws, "schedules: [{name: a, cron: 0 8 30 2 *, duration: 1h, min: 3}]", "no day matches"},
		{aws, "schedules: [{name: a, cron: 0 8 * * *, duration: 24h, min: 3}]", "just as it ends"},
		{aws, "schedules: [{" + daily + ", min: 3}, {name: b, cron: 0 11 * * SUN, duration: 2h, min: 4}]", "b starts while a lasts"},
		{aws, "autoscaler: {scaleIn: {max: 1, window: 5m}}", "no limit on scaling in"},
		{aws, "autoscaler: {metrics: [{name: m, target: 1}]}", "needs its namespace"},
		{aws, "layout: per-zone, autoscaler: {metrics: [{name: m, namespace: n, backlog: 1}]}", "the whole backlog"},
		{gce, "autoscaler: {metrics: [{name: m}]}", "either target or backlog"},
		{gce, "autoscaler: {metrics: [{name: m, target: 1, labels: {'a OR b': c}}]}", "a field of a filter"},
		{gce, "autoscaler: {loadBalancing: 100}", "at most 1"},
	} {
		_, report := Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\n"+c[0]+"\ngroups: [{name: g, size: {min: 2, max: 9}, "+c[1]+"}]")
		if got := fmt.Sprint(report.Diagnostics()); !report.Failed() || !strings.Contains(got, c[2]) {
			t.Errorf("%s: want the error %q, got %s", c[1], c[2], got)
		}
	}
}
