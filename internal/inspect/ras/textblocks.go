package ras

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The lines of the errors and warnings in a text report.
var (
	// headingLine captures a communicator's hash, if there is one, and a kind of problem.
	headingLine = regexp.MustCompile(`^(?:#\d+-\d+ \(([0-9a-f]+)\) )?([A-Z]+)$`)
	// rankLine captures a rank and, if they are known, its GPU as CUDA and as NVML number it, its pid and its host.
	rankLine = regexp.MustCompile(
		`^Rank (\d+) .*?(?:-- GPU (\d+)(?: \(NVML (\d+)\))? managed by process (\d+) on node (\S+))?$`)
	// processLine captures a pid, its host, and its GPUs as CUDA and as NVML number them.
	processLine = regexp.MustCompile(`^Process (\d+) on node (\S+) managing GPUs? ([\d,]+)(?: \(NVML ([\d,]+)\))?`)
	// countsLine starts the list of how many of one collective the ranks have launched.
	countsLine = regexp.MustCompile(`^Communicator ranks have different (\w+) operation counts`)
	// launchedLine captures a number of ranks, unless it is 1, and how many each has launched, unless it is 0.
	launchedLine = regexp.MustCompile(
		`^(?:(\d+) ranks have|Rank \d+ has) (?:launched up to operation (\d+)|not launched)`)
	stateLine  = regexp.MustCompile(`ha(?:s|ve) status (\w+)`)
	errorsLine = regexp.MustCompile(`^\w+ errors? on (\d+) rank`)
	anyNumber  = regexp.MustCompile(`\d+`)
)

// block is one error or warning: a heading, and the lines under it.
type block struct {
	communicator string // "" if it is about the whole job
	kind         string
	lines        []string // trimmed, and none empty
}

func blocksOf(text string) []block {
	var blocks []block
	for line := range strings.SplitSeq(text, "\n") {
		if heading := headingLine.FindStringSubmatch(line); heading != nil {
			blocks = append(blocks, block{communicator: heading[1], kind: heading[2]})
			continue
		}

		line = strings.TrimSpace(line)
		if line != "" && len(blocks) > 0 {
			last := &blocks[len(blocks)-1]
			last.lines = append(last.lines, line)
		}
	}
	return blocks
}

func (b block) listsOnlyStates() bool {
	return slices.ContainsFunc(b.lines, stateLine.MatchString) && !slices.ContainsFunc(b.lines, countsLine.MatchString)
}

func (l *Look) readBlock(b block) {
	if b.kind == kindMismatch {
		l.readMismatch(b)
	} else {
		l.addProblem(b.communicator, b.problem())
	}
}

// problem reads a block of any kind but a mismatch.
func (b block) problem() result.RASProblem {
	var who []result.RASRank
	failed := 0
	for _, line := range b.lines {
		who = append(who, namedIn(line)...)
		if match := errorsLine.FindStringSubmatch(line); match != nil {
			failed += number(match[1])
		}
	}

	// The first line says how many ranks, processes or connections the block is about.
	var firstLine string
	if len(b.lines) > 0 {
		firstLine = b.lines[0]
	}
	count := number(anyNumber.FindString(firstLine))

	switch {
	case b.kind == kindTimeout:
		return timedOut(count)
	case b.kind == kindError:
		return failedRanks(failed, who)
	case b.kind == kindIncomplete && b.communicator != "":
		return silentRanks(count, who)
	case b.kind == kindIncomplete:
		return result.RASProblem{Kind: b.kind, Detail: "no answer from " + processes(count), Who: who}
	case b.kind == kindDead:
		return result.RASProblem{Kind: b.kind, Detail: processes(count) + " given up for dead", Who: who}
	}
	// A later release of NCCL may have other kinds.
	return result.RASProblem{Kind: b.kind, Detail: firstLine, Who: who}
}

// readMismatch reads a block that lists the ranks' states, if they differ, and then each collective whose counts do.
func (l *Look) readMismatch(b block) {
	var states []string
	var collectives []*launchCounts
	areBehind := false // whether the ranks being listed are the furthest behind so far

	for _, line := range b.lines {
		if match := countsLine.FindStringSubmatch(line); match != nil {
			collectives = append(collectives, &launchCounts{collective: match[1]})
			continue
		}
		if len(collectives) == 0 {
			if match := stateLine.FindStringSubmatch(line); match != nil {
				states = append(states, match[1])
			}
			continue
		}

		counts := collectives[len(collectives)-1]
		if match := launchedLine.FindStringSubmatch(line); match != nil {
			ranks := max(1, number(match[1]))
			launched := uint64(number(match[2]))
			areBehind = counts.add(ranks, launched)
			l.progress[b.communicator] += uint64(ranks) * launched
		}
		if areBehind {
			counts.who = append(counts.who, namedIn(line)...)
		}
	}

	if len(states) > 0 {
		l.addProblem(b.communicator, differentStates(distinct(states)))
	}
	for _, counts := range collectives {
		l.addLag(b.communicator, counts)
		l.addProblem(b.communicator, counts.mismatch())
	}
}

// namedIn gives the rank or process that a line names, if any. It prefers NVML's number for a GPU, as nvidia-smi does.
func namedIn(line string) []result.RASRank {
	if match := rankLine.FindStringSubmatch(line); match != nil {
		gpu := cmp.Or(match[3], match[2])
		return []result.RASRank{{Rank: number(match[1]), GPU: gpu, PID: number(match[4]), Host: match[5]}}
	}
	if match := processLine.FindStringSubmatch(line); match != nil {
		gpus := cmp.Or(match[4], match[3])
		return []result.RASRank{{Rank: -1, GPU: gpus, PID: number(match[1]), Host: match[2]}}
	}
	return nil
}
