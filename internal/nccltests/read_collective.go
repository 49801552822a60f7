package nccltests

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// UnknownCollective is the Collective of rows that could come from several collectives. KeepApart adds whose they are.
const UnknownCollective = "unknown"

// possibleCollectives lists the collectives that a run may have measured, which older releases do not print.
// It goes by the program's name, then by the shape of the rows, and then by the hints.
func (run *parsedRun) possibleCollectives(hints []string) []plan.Collective {
	if named := collectivesIn(run.program[strings.LastIndex(run.program, "/")+1:]); len(named) == 1 {
		return named
	}

	candidates := slices.DeleteFunc(plan.Standard(), run.shape().rulesOut)
	if len(candidates) == 1 {
		return candidates
	}
	for _, hint := range hints {
		named := slices.DeleteFunc(collectivesIn(hint), func(c plan.Collective) bool {
			return !slices.Contains(candidates, c)
		})
		if len(named) == 1 {
			return named
		}
	}
	return candidates
}

var (
	dropSeparators = strings.NewReplacer("_", "", "-", "").Replace
	programPattern = regexp.MustCompile(`\w+_perf`)
)

// collectivesIn returns the collectives that text names, whatever its case and separators.
// Where it names programs, only those count.
func collectivesIn(text string) []plan.Collective {
	if programs := programPattern.FindAllString(text, -1); programs != nil {
		text = strings.Join(programs, " ")
	}
	text = dropSeparators(strings.ToLower(text))

	// The longest names are taken out first, since "reduce" is also in "all_reduce".
	longestFirst := plan.Standard()
	slices.SortStableFunc(longestFirst, func(a, b plan.Collective) int {
		return cmp.Compare(len(b.String()), len(a.String()))
	})
	var named []plan.Collective
	for _, c := range longestFirst {
		if name := dropSeparators(c.String()); strings.Contains(text, name) {
			named = append(named, c)
			text = strings.ReplaceAll(text, name, " ")
		}
	}
	return named
}

// shape is what a run reveals about its collective.
type shape struct {
	*parsedRun
	hasOp, hasRoot bool
	chunked        bool // the count is that of one rank's chunk, and not of the whole buffer
	// The ratio of busbw to algbw lies between these.
	lowestFactor, highestFactor float64

	checkedOutOfPlace, checkedInPlace bool
}

func (run *parsedRun) shape() shape {
	rows := run.Results
	checked := func(inPlace bool) bool {
		return slices.ContainsFunc(rows, func(r result.Row) bool { return r.InPlace == inPlace && r.Wrong != nil })
	}
	largest := largestRow(rows)
	s := shape{
		parsedRun:         run,
		hasOp:             largest.Op != result.NoOp,
		hasRoot:           largest.Root != result.NoRoot,
		chunked:           largest.Bytes != largest.Count*int64(typeSizes[largest.Type]),
		checkedOutOfPlace: checked(false),
		checkedInPlace:    checked(true),
	}
	s.lowestFactor, s.highestFactor = busFactors(rows)
	return s
}

// rulesOut reports whether c cannot have given rows of this shape.
func (s shape) rulesOut(c plan.Collective) bool {
	const bytes = 1024
	example := plan.Series{Collective: c, Ranks: 2}.At(bytes) // Its elements are of one byte.
	example.InPlace = true

	// With one rank, a chunk is the whole buffer, and nothing crosses a bus.
	oneRank := s.lowestFactor <= 0 && s.highestFactor < 0.5
	if chunked := example.Count != bytes; chunked != s.chunked && !oneRank {
		return true
	}
	// Rows of sendrecv may show an operator, although it reduces nothing.
	if c.Rooted() != s.hasRoot || (c != plan.SendRecv && c.Reduces() != s.hasOp) {
		return true
	}
	if s.rulesOutByBandwidth(c) || s.rulesOutByRelease(c) {
		return true
	}
	// A run that counts wrong elements does so in place too, except where the collective races there.
	hasInPlace := slices.ContainsFunc(s.Results, func(r result.Row) bool { return r.InPlace })
	if s.maxError || !hasInPlace || (!s.checkedOutOfPlace && !s.checkedInPlace) {
		return false
	}
	return example.Races() == s.checkedInPlace
}

func (s shape) rulesOutByBandwidth(c plan.Collective) bool {
	mayBeEqual := s.lowestFactor <= 1 && s.highestFactor >= 1
	if c == plan.AllReduce { // Its bandwidths are equal with two ranks only.
		mayBeMore := s.highestFactor >= c.BusFactor(3)
		return len(s.Ranks) > 2 && !s.split && mayBeEqual && !mayBeMore
	}
	alwaysEqual := c.BusFactor(3) == 1
	return alwaysEqual && !mayBeEqual
}

// rulesOutByRelease applies what is known of the releases of nccl-tests and rccl-tests.
func (s shape) rulesOutByRelease(c plan.Collective) bool {
	// Where there was no column for the root, alltoall had a blank one for the operator, and the others had none.
	ownColumns := s.layout.known && s.layout.noRootColumn
	hasOpColumn := ownColumns && !s.layout.noOpColumn
	lacksOpColumn := ownColumns && s.layout.noOpColumn
	firstLayout := s.layout.milliseconds
	// A month after #wrong came, all_gather began to show "none" as its operator. Its bandwidths differed by then.
	blankOp := s.layout.known && !s.layout.maxError && !ownColumns && !s.printsNoOp

	switch c {
	case plan.AllGather:
		return hasOpColumn || (blankOp && s.highestFactor >= 1)
	case plan.Gather, plan.Scatter:
		return firstLayout
	case plan.SendRecv:
		return firstLayout || hasOpColumn
	case plan.Hypercube: // It leaves the operator blank.
		return firstLayout || hasOpColumn || s.printsNoOp
	case plan.AllToAll:
		return lacksOpColumn
	case plan.AllToAllV: // In rccl-tests, which has had it for longer, it leaves the operator blank.
		return lacksOpColumn || (s.printsNoOp && s.predatesAllToAllV)
	default:
		return false
	}
}
