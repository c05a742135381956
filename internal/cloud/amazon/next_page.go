package amazon

import (
	"bytes"
	"encoding/xml"
)

// nextToken returns the next page's token in an XML reply, or "". It decodes only that element.
func nextToken(reply []byte) (token string) {
	// EC2 starts its names in lower case. XML escapes "<" in text, so a value cannot be mistaken for the element.
	at := max(bytes.Index(reply, []byte("<NextToken>")), bytes.Index(reply, []byte("<nextToken>")))
	if at < 0 || xml.Unmarshal(reply[at:], &token) != nil {
		return ""
	}
	return token
}
