package pattern_test

import (
	"math"
	"testing"

	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
)

func TestNarrowFloatsMatchTheReference(t *testing.T) {
	for typ, values := range minifloats {
		texts := map[string]bool{}
		for bits, v := range values {
			texts[pattern.Format(typ, uint64(bits))] = true
			if got := pattern.Decode(typ, uint64(bits)); got != v {
				t.Fatalf("%v: %#x is %g, not %g", typ, bits, v, got)
			}
			tie := (v + values[max(bits-1, 0)]) / 2
			for _, x := range []float64{v, -v, tie, math.Nextafter(tie, 0), math.Nextafter(tie, v)} {
				if got, want := pattern.Encode(typ, x), fromFloat(typ, x); got != want {
					t.Fatalf("%v: %g is %#x, not %#x", typ, x, want, got)
				}
			}
		}
		if len(texts) != len(values) {
			t.Errorf("%v: %d values read in %d ways", typ, len(values), len(texts))
		}
	}
}

func TestFormat(t *testing.T) {
	for _, c := range []struct {
		typ  element.Type
		bits uint64
		want string
	}{
		{element.Int8, 0xff, "-1"}, {element.Uint64, math.MaxUint64, "18446744073709551615"}, {element.Float32, 0x3dcccccd, "0.1"},
		{element.Float16, 0xfc00, "-Inf"}, {element.Float8E4M3, 0x7e, "448"}, {element.Float8E4M3, 0x7f, "NaN"},
	} {
		if got := pattern.Format(c.typ, c.bits); got != c.want {
			t.Errorf("%v %#x reads %s, want %s", c.typ, c.bits, got, c.want)
		}
	}
}
