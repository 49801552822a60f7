package page

import (
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestSetUpTimesAreShownAndNotCompared(t *testing.T) {
	ranks := []result.Rank{{Host: "gpu1"}, {Rank: 1, Host: "gpu2"}}
	row := result.CommOpRow{Operation: "split", Ranks: 2}.With(result.NewCommOpSample([]float64{3e3, 5e3}), ranks)
	run := &result.Report{Status: result.OK, Command: "comm_ops", Ranks: ranks}
	run.CommOps = &result.CommOps{Repeats: 1, Rows: []result.CommOpRow{row}}

	text := render(t, run, run)
	wantText(t, text, "Passed in 2 of 2 runs", "| split | 2 | 5.00 ms | 5.00 ms | 3.00 ms | 1 | gpu2 | 1 of 1")
	if strings.Contains(text, "could not be compared") {
		t.Error("the page tried to compare set-up times")
	}
}
