package ras

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// A report in text has a summary, then its errors, then its warnings. testdata has some from real jobs.
const (
	reportOpening   = "NCCL version "
	errorsHeading   = "\nErrors\n======\n"
	warningsHeading = "\nWarnings\n========\n"
)

// The parts of the summary.
var (
	versionLine = regexp.MustCompile(`^NCCL version (\S+)`)
	// totalsRow captures the nodes, processes and GPUs. They are the first figure and the last two, under the last
	// heading that has them.
	totalsRow = regexp.MustCompile(`\(total\)\n *(\d+)(?: +\d+ +\d+)? +(\d+) +(\d+)\n`)
	// groupRow captures a group's communicators, the nodes and ranks of each, their states and their errors.
	groupRow = regexp.MustCompile(`(?m)^ *\d+ +(\d+) +(\d+) +[\d-]+ +(\d+) +\d+ +([A-Z,]+) +([A-Z,]+)$`)
)

func parseText(data []byte) (*Look, error) {
	text := string(data)
	cutWithinOpening := strings.HasPrefix(reportOpening, text)
	if !strings.HasPrefix(text, reportOpening) && !cutWithinOpening {
		return nil, errors.New("is not a status report: check the port")
	}

	summary, rest, _ := strings.Cut(text, errorsHeading)
	errorsPart, warningsPart, hasAllParts := strings.Cut(rest, warningsHeading)
	blocks := blocksOf(errorsPart + warningsPart)
	if !hasAllParts || !endsAfterABlock(text, blocks) {
		return nil, errCutOff
	}

	look, err := parseSummary(summary)
	if err != nil {
		return nil, err
	}
	if lacksMismatches(look.Groups, blocks) {
		return nil, errCutOff
	}
	for _, b := range blocks {
		look.readBlock(b)
	}
	return look, nil
}

func parseSummary(summary string) (*Look, error) {
	version := versionLine.FindStringSubmatch(summary)
	totals := totalsRow.FindStringSubmatch(summary)
	if version == nil || totals == nil {
		return nil, errCutOff
	}

	look := newLook(formatText)
	look.NCCL = version[1]
	look.Nodes = number(totals[1])
	look.Processes = number(totals[2])
	look.GPUs = number(totals[3])
	for _, row := range groupRow.FindAllStringSubmatch(summary, -1) {
		look.Groups = append(look.Groups, result.RASGroup{
			Count:  number(row[1]),
			Nodes:  number(row[2]),
			Ranks:  number(row[3]),
			State:  row[4],
			Errors: row[5],
		})
	}
	return look, nil
}

// endsAfterABlock reports whether a report stops where a whole one can. There is no mark at its end, but every part
// closes with an empty line, except for a list of states.
func endsAfterABlock(text string, blocks []block) bool {
	if strings.HasSuffix(text, "\n\n") {
		return true
	}
	return strings.HasSuffix(text, "\n") && len(blocks) > 0 && blocks[len(blocks)-1].listsOnlyStates()
}

// lacksMismatches reports whether the summary counts more communicators with a mismatch than there are blocks for.
// That shows a report that was cut off just between two blocks.
func lacksMismatches(groups []result.RASGroup, blocks []block) bool {
	announced := 0
	for _, group := range groups {
		if strings.Contains(group.Errors, kindMismatch) {
			announced += group.Count
		}
	}

	found := 0
	for _, b := range blocks {
		if b.kind == kindMismatch {
			found++
		}
	}
	return found < announced
}

// number reads the digits that a pattern has captured. It is 0 if there were none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
