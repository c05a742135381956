package doc

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

// ClaimLength is how many characters one claim takes in Claims.String.
const ClaimLength = 5

// Claims are the paths that drover set in a document, and are stored beside it.
// They distinguish a setting that has left the fleet file, which drover must remove, from one that somebody else made, which must
// stay. Each claim is a short hash, because clouds give little room for notes.
type Claims map[string]bool

// ParseClaims reads what String wrote.
func ParseClaims(text string) Claims {
	claims := Claims{}
	for ; len(text) >= ClaimLength; text = text[ClaimLength:] {
		claims[text[:ClaimLength]] = true
	}
	return claims
}

// String returns the claims as letters, digits, '-' and '_'.
func (c Claims) String() string { return strings.Join(slices.Sorted(maps.Keys(c)), "") }

// Add claims a path.
func (c Claims) Add(path string) { c[claimOf(path)] = true }

// Has reports whether a path is claimed.
func (c Claims) Has(path string) bool { return len(c) > 0 && c[claimOf(path)] }

func claimOf(path string) string {
	sum := sha256.Sum256([]byte(path))
	return base64.RawURLEncoding.EncodeToString(sum[:6])[:ClaimLength]
}
