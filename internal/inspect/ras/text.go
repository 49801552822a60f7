package ras

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

var (
	textVersion = regexp.MustCompile(`^NCCL version (\S+)`)
	// The totals are the first, and last two, figures under the last heading that has them.
	textTotals  = regexp.MustCompile(`\(total\)\n *(\d+)(?: +\d+ +\d+)? +(\d+) +(\d+)\n`)
	textGroup   = regexp.MustCompile(`(?m)^ *\d+ +(\d+) +(\d+) +[\d-]+ +(\d+) +\d+ +([A-Z,]+) +([A-Z,]+)$`)
	textHeading = regexp.MustCompile(`^(?:#\d+-\d+ \(([0-9a-f]+)\) )?([A-Z]+)$`)
	textNumber  = regexp.MustCompile(`\d+`)
	textRank    = regexp.MustCompile(`^Rank (\d+) .*?(?:-- GPU (\d+)(?: \(NVML (\d+)\))? managed by process (\d+) on node (\S+))?$`)
	textProcess = regexp.MustCompile(`^Process (\d+) on node (\S+) managing GPUs? ([\d,]+)(?: \(NVML ([\d,]+)\))?`)
	textCounts  = regexp.MustCompile(`^Communicator ranks have different (\w+) operation counts`)
	textLaunch  = regexp.MustCompile(`^(?:(\d+) ranks have|Rank \d+ has) (?:launched up to operation (\d+)|not launched)`)
	textState   = regexp.MustCompile(`ha(?:s|ve) status (\w+)`)
	textErrors  = regexp.MustCompile(`^\w+ errors? on (\d+) rank`)
)

func parseText(data []byte) (*Look, error) {
	text := string(data)
	const opening = "NCCL version "
	if !strings.HasPrefix(text, opening) && !strings.HasPrefix(opening, text) {
		return nil, errors.New("is not a status report: check the port")
	}
	summary, rest, _ := strings.Cut(text, "\nErrors\n======\n")
	errorsPart, warningsPart, whole := strings.Cut(rest, "\nWarnings\n========\n")
	version, totals := textVersion.FindStringSubmatch(summary), textTotals.FindStringSubmatch(summary)
	// The report has no mark at its end, but all parts save a list of states close with an empty line.
	lastLine := text[strings.LastIndexByte(strings.TrimSuffix(text, "\n"), '\n')+1:]
	blocks := blocksOf(errorsPart + warningsPart)
	closed := lastLine == "\n" || strings.HasSuffix(lastLine, "\n") && len(blocks) > 0 && blocks[len(blocks)-1].endsInStates()
	if !whole || !closed || version == nil || totals == nil {
		return nil, errCutOff
	}
	look := newLook("text")
	look.NCCL, look.Nodes, look.Processes, look.GPUs = version[1], number(totals[1]), number(totals[2]), number(totals[3])
	mismatches := 0
	for _, row := range textGroup.FindAllStringSubmatch(summary, -1) {
		look.Groups = append(look.Groups, result.RASGroup{Count: number(row[1]), Nodes: number(row[2]), Ranks: number(row[3]), State: row[4], Errors: row[5]})
		if strings.Contains(row[5], mismatch) {
			mismatches += number(row[1])
		}
	}
	for _, b := range blocks {
		if b.kind == mismatch {
			mismatches--
		}
		look.read(b)
	}
	if mismatches > 0 {
		return nil, errCutOff
	}
	return look, nil
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// block is a heading and the lines under it.
type block struct {
	communicator, kind string
	lines              []string
}

func (b block) endsInStates() bool {
	return slices.ContainsFunc(b.lines, textState.MatchString) && !slices.ContainsFunc(b.lines, textCounts.MatchString)
}

func blocksOf(text string) []block {
	var blocks []block
	for line := range strings.SplitSeq(text, "\n") {
		if heading := textHeading.FindStringSubmatch(line); heading != nil {
			blocks = append(blocks, block{communicator: heading[1], kind: heading[2]})
		} else if line = strings.TrimSpace(line); line != "" && len(blocks) > 0 {
			last := &blocks[len(blocks)-1]
			last.lines = append(last.lines, line)
		}
	}
	return blocks
}

func (l *Look) read(b block) {
	if b.kind == mismatch {
		l.readMismatch(b)
		return
	}
	var who []result.RASRank
	count, erring := 0, 0
	for i, line := range b.lines {
		if i == 0 {
			count = number(textNumber.FindString(line))
		}
		if found := textErrors.FindStringSubmatch(line); found != nil {
			erring += number(found[1])
		}
		who = append(who, named(line)...)
	}
	problem := result.RASProblem{Kind: b.kind, Who: who}
	switch {
	case b.kind == timeout:
		problem = timedOut(count)
	case b.kind == failed:
		problem = erringRanks(erring, who)
	case b.kind == incomplete && b.communicator != "":
		problem = silentRanks(count, who)
	case b.kind == incomplete:
		problem.Detail = "no answer from " + processes(count)
	case b.kind == dead:
		problem.Detail = processes(count) + " given up for dead"
	case len(b.lines) > 0: // a kind from a later release
		problem.Detail = b.lines[0]
	}
	problem.Communicator = b.communicator
	l.remark(problem)
}

func processes(n int) string {
	if n == 1 {
		return "1 process"
	}
	return strconv.Itoa(n) + " processes"
}

func (l *Look) readMismatch(b block) {
	var states, collectives []string
	var tallies []*tally
	behind := false
	for _, line := range b.lines {
		if found := textCounts.FindStringSubmatch(line); found != nil {
			collectives, tallies = append(collectives, found[1]), append(tallies, &tally{})
			continue
		}
		if len(tallies) == 0 {
			if found := textState.FindStringSubmatch(line); found != nil {
				states = append(states, found[1])
			}
			continue
		}
		t := tallies[len(tallies)-1]
		if found := textLaunch.FindStringSubmatch(line); found != nil {
			ranks, launched := max(1, number(found[1])), uint64(number(found[2]))
			behind = t.add(ranks, launched)
			l.progress[b.communicator] += uint64(ranks) * launched
		}
		if behind {
			t.who = append(t.who, named(line)...)
		}
	}
	if len(states) > 0 {
		problem := differentStates(distinct(states))
		problem.Communicator = b.communicator
		l.remark(problem)
	}
	for i, t := range tallies {
		l.remark(t.problem(b.communicator, collectives[i]))
	}
}

// named gives the rank or process that a line names, if any.
func named(line string) []result.RASRank {
	if f := textRank.FindStringSubmatch(line); f != nil {
		return []result.RASRank{{Rank: number(f[1]), GPU: cmp.Or(f[3], f[2]), PID: number(f[4]), Host: f[5]}}
	}
	if f := textProcess.FindStringSubmatch(line); f != nil {
		return []result.RASRank{{Rank: -1, PID: number(f[1]), Host: f[2], GPU: cmp.Or(f[4], f[3])}}
	}
	return nil
}
