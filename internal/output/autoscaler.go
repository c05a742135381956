package output

// FlagLines returns flags for a shell, one a line, under a comment if there is a title.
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
