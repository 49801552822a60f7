package ras

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var commMention = regexp.MustCompile(`comm 0x[0-9a-fx/]+`)

// PrintDiagnostics writes the results that did not pass, faults first, and counts the rest.
func PrintDiagnostics(out io.Writer, diagnostics *result.Diagnostics) {
	if len(diagnostics.Lines) == 0 && diagnostics.State != result.DiagnosticsComplete {
		fmt.Fprintf(out, "No diagnostics from NCCL: %s.\n\n", diagnostics.Detail)
		return
	}

	faults := textsAt(diagnostics, result.DiagnosticFault)
	toReview := textsAt(diagnostics, result.DiagnosticReview)
	heading := fmt.Sprintf("NCCL's diagnostics: %s, %d to review, %d passed",
		human.Count(len(faults), "fault"), len(toReview), len(textsAt(diagnostics, result.DiagnosticOK)))
	if diagnostics.State != result.DiagnosticsComplete {
		heading += "; incomplete: " + diagnostics.Detail
	}

	lines := abridge(slices.Concat(merged("FAULT ", faults), merged("review", toReview)))
	lines = slices.Concat([]string{heading}, lines, fixes(DiagnosticsFindings(diagnostics)))
	fmt.Fprintf(out, "%s\n\n", strings.Join(lines, "\n"))
}

// merged gives one line for the texts that differ only in their communicator, as NCCL repeats each check for all.
func merged(label string, texts []string) []string {
	withoutComm := func(text string) string { return commMention.ReplaceAllString(text, "") }

	var lines []string
	for _, alike := range grouping.By(texts, withoutComm) {
		line := "  " + label + "  " + alike[0]
		if len(alike) > 1 {
			line += fmt.Sprintf(" (and %d more like it)", len(alike)-1)
		}
		lines = append(lines, line)
	}
	return lines
}
