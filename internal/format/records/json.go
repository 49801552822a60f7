// Package records writes a report for other programs to read: as JSON, as CSV, or as a list of hosts to exclude.
package records

import (
	"encoding/json"
	"io"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These are the limits of a report whose JSON is indented. No one reads a larger file by eye, and indenting triples
// the cost of writing it, for which a launcher that is ending the job allows little time.
const (
	maxIndentedRanks   = 1024
	maxIndentedRows    = 5000
	maxIndentedSamples = 100_000
)

// JSON writes the whole report.
func JSON(out io.Writer, report *result.Report) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if isSmall(report) {
		encoder.SetIndent("", " ")
	}
	return encoder.Encode(report)
}

func isSmall(report *result.Report) bool {
	samples := 0
	for _, row := range report.Results {
		samples += len(row.SamplesUS)
	}
	return len(report.Ranks) <= maxIndentedRanks && len(report.Results) <= maxIndentedRows &&
		samples <= maxIndentedSamples
}
