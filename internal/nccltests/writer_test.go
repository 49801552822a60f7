package nccltests

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestFiguresKeepTheirColumns(t *testing.T) {
	for value, want := range map[float64]string{0: "   0.00   0.00", 999.996: "1000.00 1000.0", 22567.64: "22567.6  22568", 1.23e8: "1.2e+08  1e+08"} {
		if got := fit(value, 7) + " " + fit(value, 6); got != want {
			t.Errorf("%g: %q", value, got)
		}
	}
}

func TestARow(t *testing.T) {
	var out strings.Builder
	w, c := Writer{Out: &out}, plan.Series{Collective: plan.SendRecv, Type: element.Float32, Ranks: 2}.At(1<<20)
	wrong := result.NewRow(c, 20)
	wrong.Wrong = new(int64(1_000_000))
	w.Print(result.Measurement{Case: c, Overall: wrong})
	c.InPlace = true
	w.Print(result.Measurement{Case: c, Overall: result.NewRow(c, 40)})
	if want := "     1048576        262144     float     sum      -1    20.00   52.43   52.43   1e+06    40.00   26.21   26.21    N/A\n"; out.String() != want {
		t.Errorf("%q", &out)
	}
}
