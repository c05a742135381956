//go:build integration

package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
)

const (
	actionToken = "token-of-the-job"
	actionsBot  = "github-actions[bot]"
)

// mockGitHub has the calls that the Action makes, for one repository with one pull request.
type mockGitHub struct {
	url string

	mu        sync.Mutex
	head      string
	comments  []pullComment
	artifacts []runArtifact
	readOnly  bool
}

type pullComment struct {
	ID   int    `json:"id"`
	Body string `json:"body"`
	User struct {
		Login string `json:"login"`
	} `json:"user"`
}

type runArtifact struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Created string `json:"created_at"`
	Run     struct {
		Head string `json:"head_sha"`
	} `json:"workflow_run"`
	content string
}

func mergeOf(head string) string { return "merge-of-" + head }

func newMockGitHub(t *testing.T) *mockGitHub {
	g, mux := &mockGitHub{}, http.NewServeMux()
	const repo = " /repos/team/fleets/"
	number := func(text string) int { n, _ := strconv.Atoi(text); return n }
	reply := func(w http.ResponseWriter, data []byte, err error) {
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			t.Error(err)
		}
	}
	body := func(r *http.Request) string {
		var c pullComment
		if err := json.NewDecoder(r.Body).Decode(&c); err != nil || len(c.Body) > 65_536 {
			t.Errorf("a comment of %d bytes: %v", len(c.Body), err)
		}
		return c.Body
	}
	mux.HandleFunc("GET /user", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	mux.HandleFunc("GET"+repo+"issues/7/comments", func(w http.ResponseWriter, r *http.Request) {
		size, page := number(r.FormValue("per_page")), number(r.FormValue("page"))
		data, err := json.Marshal(append([]pullComment{}, g.comments[min(size*(page-1), len(g.comments)):min(size*page, len(g.comments))]...))
		reply(w, data, err)
	})
	mux.HandleFunc("POST"+repo+"issues/7/comments", func(_ http.ResponseWriter, r *http.Request) { g.comment(actionsBot, body(r)) })
	mux.HandleFunc("PATCH"+repo+"issues/comments/{id}", func(_ http.ResponseWriter, r *http.Request) {
		g.comments[number(r.PathValue("id"))-1].Body = body(r)
	})
	mux.HandleFunc("GET"+repo+"commits/{sha}/pulls", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, fmt.Appendf(nil, `[{"merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": %q, "head": {"sha": %q}}]`, mergeOf(g.head), g.head), nil)
	})
	mux.HandleFunc("GET"+repo+"actions/artifacts", func(w http.ResponseWriter, r *http.Request) {
		data, err := json.Marshal(slices.DeleteFunc(append([]runArtifact{}, g.artifacts...), func(a runArtifact) bool { return a.Name != r.FormValue("name") }))
		reply(w, fmt.Appendf(nil, `{"artifacts": %s}`, data), err)
	})
	mux.HandleFunc("GET"+repo+"actions/artifacts/{id}/zip", func(w http.ResponseWriter, r *http.Request) {
		archive := zip.NewWriter(w)
		file, err := archive.Create("drover.plan")
		if err == nil {
			_, err = file.Write([]byte(g.artifacts[number(r.PathValue("id"))-1].content))
		}
		if err != nil || archive.Close() != nil {
			t.Errorf("writing the archive: %v", err)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if r.Header.Get("Authorization") != "Bearer "+actionToken || g.readOnly && r.Method != http.MethodGet {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *mockGitHub) comment(author, body string) {
	c := pullComment{ID: len(g.comments) + 1, Body: body}
	c.User.Login = author
	g.comments = append(g.comments, c)
}

func (g *mockGitHub) upload(name, head, content string) {
	a := runArtifact{ID: len(g.artifacts) + 1, Name: name, Created: fmt.Sprintf("2026-01-01T00:00:%02dZ", len(g.artifacts)), content: content}
	a.Run.Head = head
	g.artifacts = append(g.artifacts, a)
}

func (g *mockGitHub) ownComments() (bodies []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range g.comments {
		if c.User.Login == actionsBot {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}
