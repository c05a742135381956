package sandbox

const (
	maxLoggedRequests = 50_000
	maxLoggedBytes    = 64 << 20
)

// Request is one request to a fake cloud.
type Request struct {
	// Call is the API method, or empty if no service took the request.
	Call   string `json:"call"`
	Write  bool   `json:"write"`
	Method string `json:"method"`
	// URL is the path and the query.
	URL  string `json:"url"`
	Body string `json:"body"`
	// Status is the reply's HTTP status, or 0 if the reply was lost.
	Status int `json:"status"`
}

func (r Request) size() int { return len(r.URL) + len(r.Body) }

// requestLog keeps the latest requests, oldest first.
type requestLog struct {
	entries []Request
	bytes   int
}

func (l *requestLog) add(r Request) {
	l.entries = append(l.entries, r)
	l.bytes += r.size()
	for len(l.entries) > maxLoggedRequests || l.bytes > maxLoggedBytes {
		l.bytes -= l.entries[0].size()
		l.entries[0] = Request{}
		l.entries = l.entries[1:]
	}
}
