package output

import "strings"

// Starter is the result of init.
type Starter struct {
	Header
	// File is the fleet file's text.
	File string `json:"file"`
	// Written are the paths of the new files, the fleet's first.
	Written []string `json:"written"`
}

// Text says what to run next, with -f if the file was named. A starter that was not written is printed.
func (s Starter) Text(named bool) string {
	if len(s.Written) == 0 {
		return s.File
	}
	flag := ""
	if named {
		flag = "-f " + shellWord(s.Written[0])
	}
	var out page
	out.line("Wrote %s.", Plain(strings.Join(s.Written, " and ")))
	out.line("\nTry it on the built-in cloud:\n  drover apply --sandbox %s", flag)
	out.line("\nFor a real account, edit each line marked CHANGE, then:\n  drover plan %s", flag)
	return out.String()
}
