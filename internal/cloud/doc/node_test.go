package doc

import "testing"

func TestParseKeepsNullsAndTheSpellingOfNumbers(t *testing.T) {
	const text = `{"a":[1.50,null,{},[]],"b":null,"c":"\"","d":true,"e":12345678901234567890}`
	if n, err := Parse([]byte(text)); err != nil || string(n.JSON()) != text {
		t.Errorf("got %s, %v", n.JSON(), err)
	}
	for _, damaged := range []string{``, `{"a":`, `{"a"}`, `[1,`, `[1}`, `]`} {
		if _, err := Parse([]byte(damaged)); err == nil {
			t.Errorf("%s: no error", damaged)
		}
	}
}

func TestFromLeavesNullsOut(t *testing.T) {
	n, err := From(&map[string]any{"a": nil, "b": []any{nil, map[string]any{"c": nil}}})
	if want := `{"b":[{}]}`; err != nil || string(n.JSON()) != want {
		t.Errorf("got %s, %v; want %s", n.JSON(), err, want)
	}
}
