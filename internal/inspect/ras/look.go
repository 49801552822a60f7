package ras

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// RAS's own words for what it remarks on.
const (
	mismatch   = "MISMATCH"
	incomplete = "INCOMPLETE"
	timeout    = "TIMEOUT"
	dead       = "DEAD"
	failed     = "ERROR"
)

// Look is a job at one moment.
type Look struct {
	result.RAS
	// progress has, for each communicator with counts, a number that grows whenever one of its ranks launches a collective.
	progress map[string]uint64
}

func newLook(format string) *Look {
	return &Look{
		result.RAS{Format: format, Groups: []result.RASGroup{}, Problems: []result.RASProblem{}, Movement: result.Unknown},
		map[string]uint64{},
	}
}

func (l *Look) remark(problem result.RASProblem) {
	problem.Who = append([]result.RASRank{}, problem.Who...)
	l.Problems = append(l.Problems, problem)
}

// tally is how far the ranks of a communicator have got with one kind of collective.
type tally struct {
	least, most uint64
	behind      int // ranks at the least
	who         []result.RASRank
}

// add counts ranks that have all launched the same number, and reports whether they are the furthest behind so far.
func (t *tally) add(ranks int, launched uint64) bool {
	if t.behind == 0 || launched < t.least {
		t.least, t.behind, t.who = launched, 0, nil
	}
	t.most = max(t.most, launched)
	if launched == t.least {
		t.behind += ranks
	}
	return launched == t.least
}

func (t *tally) problem(communicator, collective string) result.RASProblem {
	return result.RASProblem{
		Kind: mismatch, Communicator: communicator, Collective: collective, Who: t.who,
		Detail: fmt.Sprintf("%s at %s %d, others at up to %d", human.Count(t.behind, "rank"), collective, t.least, t.most),
	}
}

func describe(p result.RASProblem) string {
	text := p.Kind
	if p.Communicator != "" {
		text += " in communicator " + p.Communicator
	}
	text += ": " + p.Detail
	var who []string
	for _, w := range p.Who {
		switch {
		case w.PID == 0:
			who = append(who, fmt.Sprintf("rank %d", w.Rank))
		case w.Rank < 0:
			who = append(who, fmt.Sprintf("pid %d on %s (GPU %s)", w.PID, w.Host, w.GPU))
		default:
			who = append(who, fmt.Sprintf("rank %d on %s (pid %d, GPU %s)", w.Rank, w.Host, w.PID, w.GPU))
		}
	}
	if len(who) > 0 {
		text += ": " + human.List(who)
	}
	return printable(text)
}

// printable keeps what another's job sends from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

func distinct[T string | int](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
