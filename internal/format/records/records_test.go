package records

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestHostNamesStayText(t *testing.T) {
	names := []string{"=1+1", "@x", "-a", "$(reboot)", "a,b", "n[1-9]", "good-1.rack"}
	report := &result.Report{Check: &result.Check{Stages: []result.Stage{{}}}, Findings: []result.Finding{{Severity: result.Error, Hosts: names}}}
	for _, name := range names {
		report.Check.Stages[0].Scores = append(report.Check.Stages[0].Scores, result.Score{Host: name})
	}
	var sheet, excluded strings.Builder
	if err := CSV(&sheet, report); err != nil {
		t.Fatal(err)
	}
	lines, err := csv.NewReader(strings.NewReader(sheet.String())).ReadAll()
	for i, name := range names {
		if i < 3 {
			name = "'" + name
		}
		if err != nil || lines[i+1][3] != name {
			t.Fatalf("%v: %q", err, lines)
		}
	}
	if err := Exclude(&excluded, report); err != nil || excluded.String() != "good-1.rack\n" {
		t.Errorf("%v: %q", err, &excluded)
	}
}
