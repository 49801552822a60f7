package table

import (
	"slices"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func explained(t *testing.T, report *result.Report) string {
	t.Helper()
	var out strings.Builder
	if err := (&Table{Out: &out}).Explanation(report); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnExplanationFitsAScreenAndCannotDriveTheTerminal(t *testing.T) {
	long := strings.Repeat("some\x1b[2J\nwords ", 500)
	cause := result.Cause{
		Severity: result.Error, Summary: long, Fix: long, Ranks: []int{1}, RanOn: []string{long},
		Evidence: slices.Repeat([]string{long}, 20),
		Frames:   slices.Repeat([]result.Frame{{Function: long}}, 20),
		Waiting:  []int{0, 2},
	}
	for causes := range 4 {
		text := explained(t, &result.Report{Notes: slices.Repeat([]string{long}, 30), Explain: &result.Explanation{
			Causes:  slices.Repeat([]result.Cause{cause}, causes),
			Traffic: slices.Repeat([]result.Traffic{{Communicator: long, Collective: long}}, 100),
		}})
		if rows := rowsOf(text); rows > screenRows || strings.Contains(text, "\x1b") {
			t.Errorf("%d causes take %d rows:\n%q", causes, rows, text)
		}
	}
}

func TestAnExplanationsLastLineIsItsVerdict(t *testing.T) {
	warning, failure := []result.Cause{{Severity: result.Warning}}, []result.Cause{{Severity: result.Error}}
	for want, report := range map[string]*result.Report{
		"NO FAULT FOUND":   {Status: result.OK, Explain: &result.Explanation{}},
		"NO CERTAIN FAULT": {Status: result.OK, Explain: &result.Explanation{Causes: warning}},
		"FAULT FOUND":      {Status: result.Interrupted, Explain: &result.Explanation{Causes: failure}},
		"NOT FINISHED":     {Status: result.Interrupted, Explain: &result.Explanation{}},
	} {
		if text := "\n" + explained(t, report); !strings.Contains(text, "\n"+want) {
			t.Errorf("want %q in %q", want, text)
		}
	}
}
