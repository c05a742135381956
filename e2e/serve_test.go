package e2e

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

// nodeFleet is a fleet of Kubernetes nodes in one zone.
func nodeFleet(platform string, groups ...string) string {
	s := subjectNamed(platform)
	if !strings.Contains(s.header, "kubernetes:") {
		s.header += "kubernetes: {cluster: main}\n"
	}
	return s.with("zones: [" + s.zones[0] + "]").fleet(groups...)
}

func TestServeAdmitsOnlyItsAuthoritysClients(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.apply(nodeFleet("aws", group("web", 0, 4)))
	first, second := newAuthority(t), newAuthority(t)
	first.install(w.dir)
	s := w.startServe("--tls-cert", "tls.crt", "--tls-key", "tls.key", "--tls-client-ca", "ca.crt")
	id := loop(t, s.client(first.trusting(first, time.Hour)), "web")[0].ID
	wantRefused := func(who string, config *tls.Config) {
		t.Helper()
		if _, err := s.client(config).Groups(); err == nil || s.client(config).Increase(id, 1) == nil {
			t.Fatalf("%s was answered", who)
		}
	}
	w.tap.take()
	wantRefused("plaintext", nil)
	wantRefused("no certificate", first.trusting(nil, 0))
	wantRefused("an expired certificate", first.trusting(first, -time.Minute))
	wantRefused("another authority's certificate", first.trusting(second, time.Hour))

	second.install(w.dir)
	loop(t, s.client(second.trusting(second, time.Hour)), "web")
	wantRefused("the former authority's certificate", second.trusting(first, time.Hour))
	must(t, os.WriteFile(filepath.Join(w.dir, "tls.key"), []byte("half written"), 0o600))
	loop(t, s.client(second.trusting(second, time.Hour)), "web")
	s.await("certificates refused")
	w.wantNoWrites()
}

func TestServeReloadsReportsAndStopsCleanly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.apply(nodeFleet("gce", group("web", 0, 4)))
	s := w.startServe("--insecure")
	client := s.client(nil)
	id := loop(t, client, "web")[0].ID
	must(t, client.Increase(id, 1))
	w.eventually("a machine", func() bool { return len(loop(t, client, "web")[0].IDs(autoscaler.Running)) == 1 })
	wantText(t, s.get("/healthz")+s.get("/readyz"), "ok\nok\n")
	wantText(t, s.get("/metrics"), "drover_leader 1", `drover_node_group_size{group="`+id+`",size="target"} 1`, `drover_rpc_total{code="OK",method="NodeGroupIncreaseSize"} 1`)

	w.write(nodeFleet("gce", group("web", 6, 4)))
	w.eventually("the fault to be logged", func() bool { return strings.Contains(s.log(), "min 6 is above max 4") })
	wantText(t, s.get("/metrics"), "drover_fleet_files_valid 0", `size="max"} 4`)
	w.write(nodeFleet("gce", group("web", 0, 9)))
	w.eventually("the new max", func() bool { return loop(t, client, "web")[0].Max == 9 })

	base := filepath.Join(w.dir, "base.yaml")
	must(t, os.WriteFile(base, []byte(nodeFleet("gce", group("web", 0, 10))), 0o600))
	w.write("apiVersion: drover/v1\nkind: Fleet\nname: shop\nextends: base.yaml\n")
	w.eventually("the base's max", func() bool { return loop(t, client, "web")[0].Max == 10 })
	must(t, os.WriteFile(base, []byte(nodeFleet("gce", group("web", 0, 8))), 0o600))
	w.eventually("a change of the base alone", func() bool { return loop(t, client, "web")[0].Max == 8 })

	// The signal comes while the cloud has the write.
	var once sync.Once
	w.tap.setHook(func(r request, pass func()) {
		if strings.Contains(r.url, "createInstances") {
			once.Do(func() { _ = s.Process.Signal(syscall.SIGTERM); time.Sleep(300 * time.Millisecond) })
		}
		pass()
	})
	must(t, client.Increase(id, 2))
	if code := s.finish(); code != 0 || w.units("web")[0].Target != 3 {
		t.Fatalf("exit %d with %+v", code, w.units("web"))
	}
	wantText(t, s.stdout.String(), `"formatVersion": 1`, `"address": "127.0.0.1:`)
}

func TestServeRefusesUnsafeAndUnclearFlags(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.write(nodeFleet("aws", group("web", 0, 4)))
	for args, cause := range map[string]string{
		"":                                       "needs --tls-cert",
		"--insecure --tls-cert a":                "not both",
		"--insecure --listen 8086":               "HOST:PORT",
		"--insecure --lease kube-system/drover":  "drover never uses kubeconfig's current context",
		"--insecure --lease drover --in-cluster": "NAMESPACE/NAME",
		"--insecure --lease a/b --in-cluster":    "nothing but loopback",
		"--insecure --nodes 3:1:web":             "MIN <= MAX",
		"--insecure -f absent.yaml":              "absent.yaml",
		"--insecure --refresh-interval 0s":       "at least",
		"--insecure --project p --node-group-auto-discovery mig:namePrefix=a,max=1": "--region or --zone",
		"--tls-cert drover.yaml --tls-key drover.yaml --tls-client-ca drover.yaml":  "certificate and key",
	} {
		wantText(t, w.run(1, append([]string{"serve"}, strings.Fields(args)...)...).stderr.String(), cause)
	}
	w.wantNoWrites()
}
