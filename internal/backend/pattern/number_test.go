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
				t.Fatalf("%v: %#x decodes as %g, want %g", typ, bits, got, v)
			}
			tie := (v + values[max(bits-1, 0)]) / 2
			for _, x := range []float64{v, -v, tie, math.Nextafter(tie, 0), math.Nextafter(tie, v)} {
				if got, want := pattern.Encode(typ, x), fromFloat(typ, x); got != want {
					t.Fatalf("%v: %g encodes as %#x, want %#x", typ, x, got, want)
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
		{typ: element.Int8, bits: 0xff, want: "-1"},
		{typ: element.Uint64, bits: math.MaxUint64, want: "18446744073709551615"},
		{typ: element.Float32, bits: 0x3dcccccd, want: "0.1"},
		{typ: element.Float16, bits: 0xfc00, want: "-Inf"},
		{typ: element.Float8E4M3, bits: 0x7e, want: "448"},
		{typ: element.Float8E4M3, bits: 0x7f, want: "NaN"},
	} {
		if got := pattern.Format(c.typ, c.bits); got != c.want {
			t.Errorf("%v %#x reads %s, want %s", c.typ, c.bits, got, c.want)
		}
	}
}
