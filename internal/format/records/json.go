// Package records writes a report for other programs to read: as JSON, as CSV, or as a list of hosts to exclude.
package records

import (
	"encoding/json"
	"io"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxIndentedRanks is the size of the largest job whose JSON is indented.
// No one reads a larger file by eye, and indenting triples the cost of writing it.
const maxIndentedRanks = 1024

// JSON writes the whole report.
func JSON(out io.Writer, report *result.Report) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if len(report.Ranks) <= maxIndentedRanks {
		encoder.SetIndent("", " ")
	}
	return encoder.Encode(report)
}
