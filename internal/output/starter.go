package output

import "strings"

// Starter is the result of init.
type Starter struct {
	Header
	// File is the fleet file's text.
	File string `json:"file"`
	// Written lists the paths of the new files. The fleet file comes first.
	Written []string `json:"written"`
}

// Text says which commands to run next. named means that the user gave -f, which those commands then need too. If no file was
// written, Text returns the fleet file itself.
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
