package cli

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSizesAsPeopleTypeThem(t *testing.T) {
	const refused = -1
	for text, want := range map[string]size{
		"8": 8, "8B": 8, "64k": 64 << 10, "1.5G": 3 << 29, "32MB": 32 << 20, "32 MiB": 32 << 20, "1T": 1 << 40, "010": 10,
		"8X": refused, "": refused, "-1": refused, "1,000": refused, "NaN": refused, "1e400": refused, "9999999T": refused,
	} {
		got := size(refused)
		if err := got.Set(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
}

func TestASizeReadsBackAsItIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got size
		want := size(rapid.Int64Range(0, 1<<20).Draw(t, "count") << rapid.IntRange(0, 30).Draw(t, "shift"))
		if err := got.Set(want.String()); err != nil || got != want {
			t.Fatal(got, err)
		}
	})
}
