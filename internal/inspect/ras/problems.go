package ras

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The kinds of problem, as RAS names them.
const (
	kindMismatch   = "MISMATCH"   // a communicator's ranks are in different states, or have different counts
	kindIncomplete = "INCOMPLETE" // some ranks did not answer
	kindTimeout    = "TIMEOUT"    // RAS gave up on some of its own connections
	kindDead       = "DEAD"       // some ranks have been silent for so long that RAS takes them for dead
	kindError      = "ERROR"      // NCCL failed on some ranks
)

// The next three take a count as well as a list, because a text report may name only some of the ranks.

func deadRanks(count int, who []result.RASRank) result.RASProblem {
	return result.RASProblem{Kind: kindDead, Detail: human.Count(count, "rank") + " given up for dead", Who: who}
}

func silentRanks(count int, who []result.RASRank) result.RASProblem {
	return result.RASProblem{Kind: kindIncomplete, Detail: "no answer from " + human.Count(count, "rank"), Who: who}
}

func failedRanks(count int, who []result.RASRank) result.RASProblem {
	return result.RASProblem{Kind: kindError, Detail: "NCCL failed on " + human.Count(count, "rank"), Who: who}
}

func differentStates(states []string) result.RASProblem {
	detail := "ranks are in different states (" + strings.Join(states, ", ") + ")"
	return result.RASProblem{Kind: kindMismatch, Detail: detail}
}

func timedOut(connections int) result.RASProblem {
	detail := "RAS gave up on " + human.Count(connections, "connection") + " while it asked the ranks"
	return result.RASProblem{Kind: kindTimeout, Detail: detail}
}

// launchCounts is how far the ranks of a communicator have got with one kind of collective.
type launchCounts struct {
	collective  string
	least, most uint64
	ranks       int              // how many ranks were counted
	behind      int              // how many of them are at the least
	who         []result.RASRank // those of them that the report names
}

// add counts some ranks that have each launched the same number. It reports whether they are the furthest behind so
// far, in which case the caller adds them to c.who.
func (c *launchCounts) add(ranks int, launched uint64) (areBehind bool) {
	c.ranks += ranks
	c.most = max(c.most, launched)
	switch {
	case c.behind == 0 || launched < c.least:
		c.least = launched
		c.behind = ranks
		c.who = nil
	case launched == c.least:
		c.behind += ranks
	}
	return launched == c.least
}

func (c *launchCounts) mismatch() result.RASProblem {
	behind := human.Count(c.behind, "rank")
	return result.RASProblem{
		Kind:       kindMismatch,
		Collective: c.collective,
		Detail:     fmt.Sprintf("%s at %s %d, others at up to %d", behind, c.collective, c.least, c.most),
		Who:        c.who,
	}
}

// describe gives a problem as one line that is safe to print.
func describe(problem result.RASProblem) string {
	text := problem.Kind
	if problem.Communicator != "" {
		text += " in communicator " + problem.Communicator
	}
	text += ": " + problem.Detail

	var names []string
	for _, who := range problem.Who {
		names = append(names, describeRank(who))
	}
	if len(names) > 0 {
		text += ": " + human.List(names)
	}
	return printable(text)
}

// describeRank says what is known of a rank. RAS may give a rank with no process, or a process with no rank.
func describeRank(who result.RASRank) string {
	switch {
	case who.PID == 0:
		return fmt.Sprintf("rank %d", who.Rank)
	case who.Rank < 0:
		return fmt.Sprintf("pid %d on %s (GPU %s)", who.PID, who.Host, who.GPU)
	}
	return fmt.Sprintf("rank %d on %s (pid %d, GPU %s)", who.Rank, who.Host, who.PID, who.GPU)
}

// processes is human.Count for a noun whose plural it cannot make.
func processes(n int) string {
	if n == 1 {
		return "1 process"
	}
	return strconv.Itoa(n) + " processes"
}

// printable replaces control characters, so that text from someone else's job cannot drive the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
