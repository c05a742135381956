package osimage

import (
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/mail"
	"slices"
	"strings"
)

// Part is one part of a MIME document of boot data. Header holds its header lines, each ending in a newline.
type Part struct{ Header, Text string }

// PartOf returns a part that has only a content type.
func PartOf(contentType, text string) Part { return Part{"Content-Type: " + contentType + "\n", text} }

// MIME joins the parts into one document. It does not use mime/multipart, whose CRLF line ends would turn the whole text into one
// quoted line in a fleet file.
func MIME(parts []Part) string {
	boundary := "//"
	for slices.ContainsFunc(parts, func(p Part) bool { return strings.Contains(p.Text, "--"+boundary) }) {
		boundary += "x"
	}
	var out strings.Builder
	out.WriteString("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"" + boundary + "\"\n")
	for _, p := range parts {
		out.WriteString("\n--" + boundary + "\n" + p.Header + "\n" + p.Text)
	}
	return out.String() + "\n--" + boundary + "--\n"
}

// typesByStart pairs the prefix of a text with its content type.
var typesByStart = [][2]string{{"#!", "text/x-shellscript"}, {"#cloud-config", "text/cloud-config"}, {"#cloud-boothook", "text/cloud-boothook"}}

// partsOf splits boot data into MIME parts. Its errors never quote the data.
func partsOf(data string) (parts []Part, err error) {
	if strings.TrimSpace(data) == "" {
		return nil, nil
	}
	for _, known := range typesByStart {
		if strings.HasPrefix(data, known[0]) {
			return []Part{PartOf(known[1], data)}, nil
		}
	}
	var contentType string
	var params map[string]string
	message, err := mail.ReadMessage(strings.NewReader(data))
	if err == nil {
		contentType, params, _ = mime.ParseMediaType(message.Header.Get("Content-Type"))
	}
	switch {
	case strings.HasPrefix(contentType, "multipart/"):
		return readParts(multipart.NewReader(message.Body, params["boundary"]))
	case strings.Contains(data, "node.eks.aws/"):
		return []Part{PartOf(NodeConfigType, data)}, nil
	}
	return nil, errors.New("with bootstrap nodeadm, user data must be a script that starts with #!, a #cloud-config, a NodeConfig or a MIME document of those")
}

func readParts(reader *multipart.Reader) (parts []Part, _ error) {
	for {
		part, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the document is cut short
			return parts, nil
		}
		var text []byte
		if err == nil {
			text, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, errors.New("the user data is not a whole MIME document; check its boundaries")
		}
		var header strings.Builder
		for _, name := range slices.Sorted(maps.Keys(part.Header)) {
			header.WriteString(name + ": " + part.Header.Get(name) + "\n")
		}
		parts = append(parts, Part{header.String(), string(text)})
	}
}
