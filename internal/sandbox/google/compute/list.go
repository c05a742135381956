package compute

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const maxPageSize = 500

type listReply[Items any] struct {
	Kind          string   `json:"kind,omitempty"`
	ID            string   `json:"id,omitempty"`
	Items         Items    `json:"items,omitempty"`
	NextPageToken string   `json:"nextPageToken,omitempty"`
	SelfLink      string   `json:"selfLink,omitempty"`
	Warning       *warning `json:"warning,omitempty"`
	Unreachables  []string `json:"unreachables,omitempty"`
}

type warning struct {
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Data    []keyValue `json:"data,omitempty"`
}

type keyValue struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// listing describes how a table is listed.
type listing[T keyed, Doc any] struct {
	table *table[T]
	// kind is the kind of one item, such as "autoscaler".
	kind string
	// regionKind, if set, replaces kind in the name of a regional list.
	regionKind string
	render     func(T) Doc
}

// list answers a list or aggregatedList request.
func list[T keyed, Doc any](s *Service, req request, l listing[T, Doc]) (wire.Reply, error) {
	page, err := s.parsePage(req)
	if err != nil {
		return nil, err
	}
	aggregated := req.ref.scope == scopeAggregated
	prefix := req.ref.scopePath() + "/"
	if aggregated {
		prefix = "projects/" + req.ref.project + "/"
	}
	var rows []T
	var next string
	for _, row := range l.table.under(prefix, page.from) {
		key := row.key()
		if !page.wants(key.name) || (aggregated && slices.Contains(req.trouble.Unreachable, key.scope)) {
			continue
		}
		if len(rows) == page.size {
			next = pageToken(key.path())
			break
		}
		rows = append(rows, row)
	}
	if aggregated {
		return l.aggregate(req, rows, next), nil
	}
	kind := l.kind
	if req.ref.isRegional() && l.regionKind != "" {
		kind = l.regionKind
	}
	id := req.ref.collectionPath()
	reply := listReply[[]Doc]{Kind: "compute#" + kind + "List", ID: id, SelfLink: linkRoot + id, NextPageToken: next}
	for _, row := range rows {
		reply.Items = append(reply.Items, l.render(row))
	}
	return reply, nil
}

// scopedList has one key: the collection's name, or "warning".
type scopedList map[string]wire.Reply

func (l listing[T, Doc]) aggregate(req request, rows []T, next string) wire.Reply {
	id := req.ref.collectionPath()
	reply := listReply[map[string]scopedList]{
		Kind: "compute#" + l.kind + "AggregatedList", ID: id, SelfLink: linkRoot + id,
		NextPageToken: next, Items: map[string]scopedList{},
	}
	warn := func(scope, code, format string) bool {
		c, in := collections[req.ref.kind], ref{scope: scope}
		applies := (c.zonal && in.isZonal()) || (c.regional && in.isRegional()) || (c.global && scope == scopeGlobal)
		if applies {
			reply.Items[scope] = scopedList{"warning": warning{code, fmt.Sprintf(format, scope), []keyValue{{"scope", scope}}}}
		}
		return applies
	}
	// Compute lists every scope, including empty ones. A few empty scopes are enough to check that clients handle them.
	for _, scope := range []string{scopeGlobal, "regions/us-central1", "zones/us-central1-a"} {
		warn(scope, "NO_RESULTS_ON_PAGE", "No results for the scope '%s'.")
	}
	byScope := map[string][]Doc{}
	for _, row := range rows {
		scope := row.key().scope
		byScope[scope] = append(byScope[scope], l.render(row))
	}
	for scope, docs := range byScope {
		reply.Items[scope] = scopedList{req.ref.kind: docs}
	}
	if next != "" {
		// A guess: only the last page reports unreachable scopes, so a client has to check every page.
		return reply
	}
	for _, scope := range req.trouble.Unreachable {
		if !warn(scope, "UNREACHABLE", "The scope '%s' is unreachable.") {
			continue
		}
		if req.ref.kind == kindTemplate { // this list's reply has no unreachables field
			reply.Warning = &warning{Code: "PARTIAL_SUCCESS", Message: "Some scopes were unreachable, so the list may be incomplete."}
		} else {
			reply.Unreachables = append(reply.Unreachables, scope)
		}
	}
	return reply
}

// page is the paging and filtering that a list request asks for.
type page struct {
	size int
	// from is the key of the first item.
	from  string
	wants func(name string) bool
}

func (s *Service) parsePage(req request) (page, error) {
	size := maxPageSize
	if text := req.query.Get("maxResults"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 || n > maxPageSize {
			return page{}, invalid("maxResults", text, "Must be between 0 and 500.")
		}
		if n > 0 {
			size = n
		}
	}
	if order := req.query.Get("orderBy"); order != "" && order != "name" {
		return page{}, invalid("orderBy", order, "The drover sandbox orders only by name.")
	}
	token := req.query.Get("pageToken")
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	from, ours := strings.CutPrefix(string(decoded), tokenPrefix)
	if token != "" && (err != nil || !ours) {
		return page{}, invalid("pageToken", token, "Supplied restart token is invalid.")
	}
	wants, err := parseFilter(req.query.Get("filter"))
	return page{size: s.world.Page(size), from: from, wants: wants}, err
}

const tokenPrefix = "from:"

func pageToken(key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + key))
}

// pageOfMachines cuts one page out of a group's machines, in name order.
func pageOfMachines(machines []*machine, p page) (items []*machine, next string) {
	machines = slices.Clone(machines)
	slices.SortFunc(machines, func(a, b *machine) int { return strings.Compare(a.Ref.name, b.Ref.name) })
	for _, m := range machines {
		if m.Ref.name < p.from {
			continue
		}
		if len(items) == p.size {
			return items, pageToken(m.Ref.name)
		}
		items = append(items, m)
	}
	return items, ""
}

// parseUnfilteredPage is for the lists that take no filter.
func (s *Service) parseUnfilteredPage(req request) (page, error) {
	if filter := req.query.Get("filter"); filter != "" {
		return page{}, invalid("filter", filter, "This method takes no filter.")
	}
	return s.parsePage(req)
}

var (
	filterPattern = regexp.MustCompile(`^name(?:\s+(eq|ne)\s+|\s*(=|!=)\s*)("[^"]*"|'[^']*'|[^\s"']+)$`)
	plainValue    = regexp.MustCompile(`^[-a-z0-9]*$`)
)

// parseFilter supports a single comparison on the name. It refuses any other filter, since ignoring one would silently
// give a wrong answer.
func parseFilter(filter string) (func(name string) bool, error) {
	expression := strings.TrimSpace(filter)
	if expression == "" {
		return func(string) bool { return true }, nil
	}
	if strings.HasPrefix(expression, "(") && strings.HasSuffix(expression, ")") {
		expression = strings.TrimSpace(expression[1 : len(expression)-1])
	}
	unsupported := invalid("filter", filter, "The drover sandbox understands only name eq, name ne, name = and name !=.")
	match := filterPattern.FindStringSubmatch(expression)
	if match == nil {
		return nil, unsupported
	}
	operator, value := match[1]+match[2], strings.Trim(match[3], `"'`)
	if match[2] != "" && !plainValue.MatchString(value) {
		return nil, unsupported
	}
	pattern, err := regexp.Compile("^(?:" + value + ")$")
	if err != nil {
		return nil, invalid("filter", filter, "Invalid list filter expression.")
	}
	negated := operator == "ne" || operator == "!="
	return func(name string) bool { return pattern.MatchString(name) != negated }, nil
}
