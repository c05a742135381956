package google

import "testing"

func TestNextPageToken(t *testing.T) {
	for reply, want := range map[string]string{
		`{"items": {"global": {}}, "nextPageToken": "a\u003d"}`: "a=",
		`{"items": [{"nextPageToken": "of an item"}]}`:          "",
		`{"items": [`: "",
	} {
		if got := nextPageToken([]byte(reply)); got != want {
			t.Errorf("%s: got %q, want %q", reply, got, want)
		}
	}
}
