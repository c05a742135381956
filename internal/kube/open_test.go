package kube

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const local = `server: "https://127.0.0.1:1"`

// Open makes no request, so none of these servers is contacted.
func TestOpenRefuses(t *testing.T) {
	plugin := "exec: {apiVersion: client.authentication.k8s.io/v1, command: absent, interactiveMode: Never}"
	for name, c := range map[string]struct {
		file, context string
		loopback      bool
		want          string
	}{
		"a misspelt context": {kubeconfig(local, ""), "stagin", false, `has no context "stagin"; the nearest is "staging"`},
		"no context":         {kubeconfig(local, ""), "", false, "no context"},
		"an empty file":      {"", "staging", false, "set KUBECONFIG"},
		"a token for a file": {secret, "staging", false, "reading the kubeconfig"},
		"no server":          {kubeconfig("", ""), "staging", false, "has no server"},
		"a bad server":       {kubeconfig(`server: "https://me:`+secret+`@[bad"`, ""), "staging", false, "not a URL"},
		"a bad proxy":        {kubeconfig(local+`, proxy-url: "ftp://me:`+secret+`@127.0.0.1"`, ""), "staging", false, "proxy-url"},
		"a remote server":    {kubeconfig(`server: "https://me:`+secret+`@cluster.invalid"`, ""), "staging", true, "is at cluster.invalid"},
		"a proxy":            {kubeconfig(local+`, proxy-url: "http://127.0.0.1:1"`, ""), "staging", true, "has a proxy-url"},
		"an exec plugin":     {kubeconfig(local, plugin), "staging", true, "no exec"},
		"an auth provider":   {kubeconfig(local, "auth-provider: {name: oidc}"), "staging", true, "auth-provider"},
	} {
		t.Run(name, func(t *testing.T) {
			useKubeconfig(t, c.file)
			_, err := Open(c.context, Options{LoopbackOnly: c.loopback})
			wantError(t, err, c.want)
		})
	}
}

func TestOpenReadsFilesAsPeopleSaveThem(t *testing.T) {
	s := newServer(t)
	clean := kubeconfig(`server: "`+s.URL+`"`, "token: "+secret)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		useKubeconfig(t, text)
		c, err := Open("staging", Options{LoopbackOnly: true})
		must(t, err)
		if c.Close(); c.api.Server != s.URL || s.count("GET") > 0 {
			t.Fatalf("want %s and no request, got %s and %v", s.URL, c.api.Server, s.requests)
		}
	}
}
