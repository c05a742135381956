package amazon

import "testing"

func TestNextToken(t *testing.T) {
	for reply, want := range map[string]string{
		`<Result><Groups/><NextToken>a&amp;b</NextToken></Result>`:            "a&b",
		`<Response><nextToken>ec2</nextToken><launchTemplates/></Response>`:   "ec2",
		`<Result><Value>&lt;NextToken>tag&lt;/NextToken></Value></Result>`:    "",
		`<Result><NextToken>cut sho`:                                          "",
		`{"nodegroups": [], "nextToken": "JSON replies are small and quick"}`: "",
	} {
		if got := nextToken([]byte(reply)); got != want {
			t.Errorf("%s: got %q, want %q", reply, got, want)
		}
	}
}
