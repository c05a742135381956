package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/testkit/account"
)

// These are flags and never variables, so that nothing ambient can start a run.
var (
	onFlag       = flag.String("on", "", "run the conformance cases on a real account: gce, gce-autoscaled, gce-regional, gke, aws or eks")
	projectFlag  = flag.String("project", "", "the Google project")
	accountFlag  = flag.String("account", "", "the AWS account's number")
	zonesFlag    = flag.String("zones", "", "two zones of one region, with a comma between")
	subnetsFlag  = flag.String("subnets", "", "on AWS, a subnet id for each zone; on GCE, one subnetwork in place of the default network")
	clusterFlag  = flag.String("cluster", "", "the GKE or EKS cluster")
	locationFlag = flag.String("location", "", "the GKE cluster's zone, if it is not regional")
	nodeRoleFlag = flag.String("node-role", "", "the ARN of the EKS nodes' role")
	casesFlag    = flag.String("cases", "", "only these cases, with commas between")
	sweepFlag    = flag.String("sweep", "", "run no case, and delete what the `run` of this name has left")
	yesFlag      = flag.Bool("yes", false, "go ahead; without it the run only says what it would do")
	pollFlag     = flag.Duration("poll", 5*time.Second, "the pause between two looks at the account")
	patienceFlag = flag.Duration("patience", time.Hour, "how long one command, wait or clean-up may take")
)

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

var zoneName = regexp.MustCompile(`^([a-z]+-[a-z0-9-]*\d)-?[a-z]$`)

// accountOptions checks the flags, and names all that are wrong.
func accountOptions() (account.Options, error) {
	if !slices.ContainsFunc(subjects, func(s subject) bool { return s.name == *onFlag }) {
		return account.Options{}, fmt.Errorf("-on %q: want gce, gce-autoscaled, gce-regional, gke, aws or eks", *onFlag)
	}
	platform, _, _ := strings.Cut(*onFlag, "-")
	o := account.Options{
		Run: cmp.Or(account.Run(*sweepFlag), account.NewRun()), Platform: fleet.Platform(platform),
		ID: cmp.Or(*projectFlag, *accountFlag), Cluster: *clusterFlag, Poll: *pollFlag, Timeout: *patienceFlag,
	}
	var problems []error
	need := func(holds bool, what string) {
		if !holds {
			problems = append(problems, fmt.Errorf("-on %s needs %s", *onFlag, what))
		}
	}
	zones, subnets := commaList(*zonesFlag), commaList(*subnetsFlag)
	if len(zones) == 2 && zones[0] != zones[1] && zoneName.MatchString(zones[0]) && zoneName.MatchString(zones[1]) {
		if region := zoneName.ReplaceAllString(zones[0], "$1"); region == zoneName.ReplaceAllString(zones[1], "$1") {
			o.Region, o.Location = region, cmp.Or(*locationFlag, region)
		}
	}
	need(o.Region != "", "-zones, with two zones of one region")
	if o.Platform == fleet.AWS || o.Platform == fleet.EKS {
		need(*accountFlag != "" && *projectFlag == "", "-account, and no -project")
		need(len(subnets) == 2, "-subnets, with a subnet id for each zone")
	} else {
		need(*projectFlag != "" && *accountFlag == "", "-project, and no -account")
		need(len(subnets) == 0 || len(subnets) == 1 && o.Platform == fleet.GCE, "one subnetwork at most, and on GKE none")
	}
	need(!o.Platform.InCluster() || o.Cluster != "", "-cluster")
	need(o.Platform != fleet.EKS || *nodeRoleFlag != "", "-node-role")
	need(o.Poll > 0 && o.Timeout > 0, "a -poll and a -patience above 0")
	for _, name := range commaList(*casesFlag) {
		need(slices.ContainsFunc(conformance, func(c conformanceCase) bool { return c.name == name }), "-cases that docs/contributing/testing.md lists, unlike "+name)
	}
	// An unset shell variable must not turn a clean-up, or one case, into a whole run.
	flag.Visit(func(f *flag.Flag) {
		need(f.Name != "sweep" || *sweepFlag != "", "a run's name after -sweep")
		need(f.Name != "cases" || len(commaList(*casesFlag)) > 0, "a case after -cases")
	})
	need(flag.NArg() == 0, "only flags, unlike "+flag.Arg(0))
	return o, errors.Join(problems...)
}

// forReal swaps what only the sandbox has, or what costs more than it must.
var forReal = strings.NewReplacer(
	", autoHealing: {healthCheck: alive}, targetPools: [front]", "",
	", autoUpgrade: false", "", // a cluster on a release channel refuses it
	"cpu: 0.5", "cpu: 0.9, cooldown: 5m", // booting must not look like load
	"e2-small, e2-medium", "e2-micro, e2-small",
	"m5.large, m5a.large", "t3.nano, t3a.nano",
)

// smallest are the least machines that boot, or that can join a cluster.
var smallest = map[fleet.Platform]string{fleet.GCE: "e2-micro", fleet.GKE: "e2-small", fleet.AWS: "t3.nano", fleet.EKS: "t3.small"}

// realSubject returns the chosen subject, moved to the user's account.
func realSubject(o account.Options) subject {
	s, subnets := subjectNamed(*onFlag), commaList(*subnetsFlag)
	s.fleetName, s.zones, s.extra = string(o.Run), [2]string(commaList(*zonesFlag)), forReal.Replace(s.extra)
	s.updates = slices.Clone(s.updates)
	for i, update := range s.updates {
		s.updates[i] = forReal.Replace(update)
	}
	defaults := fmt.Sprintf("zones: [%s, %s], machineTypes: [%s]", s.zones[0], s.zones[1], smallest[o.Platform])
	if o.Platform.InCluster() {
		// There a unit's name lacks the fleet's. The taint keeps the cluster's pods away.
		s.groupPrefix = s.fleetName + "-"
		defaults += ", taints: ['conformance=true:NoSchedule']"
	}
	subnetSet := func() string {
		return fmt.Sprintf("subnets: {private: {%s: %q, %s: %q}}", s.zones[0], subnets[0], s.zones[1], subnets[1])
	}
	switch o.Platform {
	case fleet.GCE:
		s.header = fmt.Sprintf("gce: {project: %q, region: %s}", o.ID, o.Region)
		defaults += ", image: projects/debian-cloud/global/images/family/debian-12"
		for _, subnet := range subnets {
			defaults += fmt.Sprintf(", gce: {nics: [{subnetwork: %q}]}", subnet)
		}
	case fleet.GKE:
		s.header = fmt.Sprintf("gke: {project: %q, location: %q, cluster: %q}", o.ID, o.Location, o.Cluster)
		defaults += ", disk: {sizeGB: 30, type: pd-standard}"
	case fleet.AWS:
		// No cluster has the run's name, so no cluster's autoscaler takes these for its own.
		s.header = fmt.Sprintf("aws: {region: %s, %s}\nkubernetes: {cluster: %s}", o.Region, subnetSet(), o.Run)
		defaults += `, image: "ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64", userData: "# {{drover.labels}} {{drover.taints}}"`
	case fleet.EKS:
		s.header = fmt.Sprintf("eks: {region: %s, cluster: %q, nodeRole: %q, %s}", o.Region, o.Cluster, *nodeRoleFlag, subnetSet())
	}
	s.header += "\ndefaults: {" + defaults + "}\n"
	return s
}
