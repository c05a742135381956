package output

import "testing"

func TestShellWord(t *testing.T) {
	for text, want := range map[string]string{
		"--nodes=0:5:web-1.a/b": "--nodes=0:5:web-1.a/b",
		"two words":             "'two words'",
		"it's naïve":            `'it'\''s naïve'`,
		"a\n'$b\x1b1":           `$'a\012\047\044b\0331'`,
	} {
		if got := shellWord(text); got != want {
			t.Errorf("%q: want %s, got %s", text, want, got)
		}
	}
}
