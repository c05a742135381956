package output

// FlagLines returns the flags quoted for a shell, one per line. A title, if given, goes above them as a comment.
func FlagLines(title string, flags []string) string {
	var out page
	if title != "" {
		out.line("# %s", Plain(title))
	}
	for _, flag := range flags {
		out.line("%s", shellWord(flag))
	}
	return out.String()
}
