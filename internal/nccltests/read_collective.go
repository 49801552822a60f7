package nccltests

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// UnknownCollective is the Collective of rows that could come from several collectives.
const UnknownCollective = "unknown"

// identifyCollective works out which collective a run measured, which older releases of nccl-tests do not print.
// It goes by the program's name, then by the shape of the rows, and then by the hints.
func identifyCollective(rows []result.Row, program string, hints []string) string {
	baseName := program[strings.LastIndex(program, "/")+1:]
	if name, found := findCollectiveName(baseName, plan.Standard()); found {
		return name
	}
	if len(rows) == 0 {
		return UnknownCollective
	}

	candidates := slices.DeleteFunc(plan.Standard(), shapeOf(rows).rulesOut)
	if len(candidates) == 1 {
		return candidates[0].String()
	}
	for _, hint := range hints {
		if name, found := findCollectiveName(hint, candidates); found {
			return name
		}
	}
	return UnknownCollective
}

// findCollectiveName looks for the candidates' names in text, whatever its case and separators.
// It returns the longest that it finds, since "reduce" is also in "all_reduce".
func findCollectiveName(text string, candidates []plan.Collective) (name string, found bool) {
	dropSeparators := strings.NewReplacer("_", "", "-", "").Replace
	text = dropSeparators(strings.ToLower(text))
	for _, c := range candidates {
		if strings.Contains(text, dropSeparators(c.String())) && len(c.String()) > len(name) {
			name = c.String()
		}
	}
	return name, name != ""
}

// shape is what a run's rows reveal about its collective.
type shape struct {
	hasOp, hasRoot bool
	chunked        bool // the count is that of one rank's chunk, and not of the whole buffer

	checkedOutOfPlace, checkedInPlace bool
}

func shapeOf(rows []result.Row) shape {
	checked := func(inPlace bool) bool {
		return slices.ContainsFunc(rows, func(r result.Row) bool { return r.InPlace == inPlace && r.Wrong != nil })
	}

	// The smallest sizes may have been rounded down to nothing.
	largest := slices.MaxFunc(rows, func(a, b result.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return shape{
		hasOp:             largest.Op != result.NoOp,
		hasRoot:           largest.Root != result.NoRoot,
		chunked:           largest.Bytes != largest.Count*int64(typeSizes[largest.Type]),
		checkedOutOfPlace: checked(false),
		checkedInPlace:    checked(true),
	}
}

// rulesOut reports whether c cannot have given rows of this shape.
func (s shape) rulesOut(c plan.Collective) bool {
	const bytes = 1024
	example := plan.Series{Collective: c, Ranks: 2}.At(bytes) // Its elements are of one byte.
	example.InPlace = true
	chunked := example.Count != bytes

	if c.Rooted() != s.hasRoot || chunked != s.chunked {
		return true
	}
	// Rows of sendrecv may show an operator, although it reduces nothing.
	if c != plan.SendRecv && c.Reduces() != s.hasOp {
		return true
	}
	// A run that checks its results does so in place too, except where the collective races there.
	return s.checkedOutOfPlace && example.Races() == s.checkedInPlace
}
