package aws

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pageRequest holds the page size and token that a client sent, and the service's error codes for a bad size or token.
type pageRequest struct {
	size              *int
	token             string
	badSize, badToken string
}

// autoScalingPage and ec2Page are the paging fields of a request.
type (
	autoScalingPage struct {
		MaxRecords *int
		NextToken  string
	}
	ec2Page struct {
		MaxResults *int
		NextToken  string
	}
)

func (p autoScalingPage) page() pageRequest {
	return pageRequest{p.MaxRecords, p.NextToken, "ValidationError", "InvalidNextToken"}
}

func (p ec2Page) page() pageRequest {
	return pageRequest{p.MaxResults, p.NextToken, "InvalidParameterValue", "InvalidPaginationToken"}
}

// checkBeside refuses a request that has both a page size and a list of ids.
func (p ec2Page) checkBeside(ids []string, parameter string) error {
	if len(ids) > 0 && p.MaxResults != nil {
		return badRequest("InvalidParameterCombination", "The parameter %s cannot be used with the parameter maxResults", parameter)
	}
	return nil
}

func (request jsonRequest) page() pageRequest {
	p := pageRequest{nil, request.query.Get("nextToken"), "InvalidParameterException", "InvalidParameterException"}
	if request.query.Has("maxResults") {
		size, _ := strconv.Atoi(request.query.Get("maxResults")) // A bad number becomes 0, which paginate refuses.
		p.size = &size
	}
	return p
}

type pageSizes struct{ least, usual, most int }

const tokenPrefix = "after:"

// paginate returns one page of items in the order of their keys, and the token
// for the next. A token holds a key, not an offset, so a write between two pages
// neither repeats nor hides the other items.
func paginate[T any](r *region, items []T, key func(T) string, p pageRequest, sizes pageSizes) ([]T, string, error) {
	size := valueOr(p.size, sizes.usual)
	if size < sizes.least || size > sizes.most {
		return nil, "", badRequest(p.badSize, "The page size %d must be between %d and %d.", size, sizes.least, sizes.most)
	}
	decoded, err := base64.RawURLEncoding.DecodeString(p.token)
	after, ours := strings.CutPrefix(string(decoded), tokenPrefix)
	if p.token != "" && (err != nil || !ours) {
		return nil, "", badRequest(p.badToken, "The token '%s' is invalid.", p.token)
	}
	type keyed struct {
		key  string
		item T
	}
	rest := where(convert(items, func(item T) keyed { return keyed{key(item), item} }), func(k keyed) bool { return k.key > after })
	slices.SortFunc(rest, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	next := ""
	if size = r.world.Page(size); len(rest) > size {
		rest = rest[:size]
		next = base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + rest[size-1].key))
	}
	return convert(rest, func(k keyed) T { return k.item }), next, nil
}

// newestFirst is a paging key that sorts by time, then by serial, both descending.
func newestFirst(at time.Time, serial int) string {
	return fmt.Sprintf("%019d/%010d", math.MaxInt64-at.UnixNano(), math.MaxInt32-serial)
}
