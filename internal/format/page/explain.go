package page

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// evidenceOfCause gives what explain knows of the finding with the given index.
func (r *run) evidenceOfCause(index int) []block {
	causes := r.Explain.Causes
	if index >= len(causes) || causes[index].Summary != r.Findings[index].Message {
		index = slices.IndexFunc(causes, func(c result.Cause) bool { return c.Summary == r.Findings[index].Message })
	}
	if index < 0 {
		return nil
	}

	cause := causes[index]
	var blocks []block
	for _, sentence := range cause.Evidence {
		blocks = append(blocks, block{Text: sentence})
	}
	if cause.LostSeconds > 0 {
		blocks = append(blocks, paragraph("It costs %s of each step of %s.",
			human.Microseconds(1e6*cause.LostSeconds), human.Microseconds(1e6*cause.StepSeconds)))
	}
	var frames []string
	for _, frame := range cause.Frames {
		frames = append(frames, fmt.Sprintf("%s at %s:%d", frame.Function, frame.File, frame.Line))
	}
	return append(blocks, block{Code: strings.Join(frames, "\n")})
}

func describeRecords(e *result.Explanation) string {
	var files []string
	for _, kind := range slices.Sorted(maps.Keys(e.Files)) {
		if e.Files[kind] > 0 {
			files = append(files, human.Count(e.Files[kind], strings.ReplaceAll(kind, "_", " ")+" file"))
		}
	}
	recorded := fmt.Sprintf("%d of %s recorded", e.Recorded, human.Count(e.Ranks, "rank"))
	return joinFacts(recorded, strings.Join(files, ", "))
}

func explainSections(r *run) []section {
	var waits []block
	for _, cause := range r.Explain.Causes {
		waits = append(waits, r.tabulateWaits(cause).foldedAfter(shownRows)...)
	}

	t := newTable("Operations", "communicator", "ranks", "collective", "size", "count", "time", "bus bandwidth")
	for _, traffic := range r.Explain.Traffic {
		bandwidth := ifKnown(traffic.BusBandwidth, human.Bandwidth)
		if traffic.BusBandwidth > 0 && traffic.IsUpperBound {
			bandwidth += " at best"
		}
		t.add(traffic.Communicator, strconv.Itoa(traffic.Ranks), traffic.Collective, human.Bytes(traffic.Bytes),
			strconv.Itoa(traffic.Count), ifKnown(traffic.Microseconds, human.Microseconds), bandwidth)
	}
	return []section{{Title: "Waits", Blocks: waits}, {Title: "Traffic", Blocks: t.foldedAfter(2 * shownRows)}}
}

// tabulateWaits has a row for each host, with its ranks that started a cause, may have, or only waited.
func (r *run) tabulateWaits(cause result.Cause) *table {
	type role struct{ rank, column int }
	var roles []role
	for column, ranks := range [][]int{cause.Ranks, cause.Suspects, cause.Waiting} {
		for _, rank := range ranks {
			roles = append(roles, role{rank: rank, column: column})
		}
	}

	started := "started it"
	if cause.Inferred {
		started += " (left no record)"
	}
	t := newProseTable(cause.Summary, "host", started, "may have started it", "only waited")
	shades := []shade{shadeOfSeverity(cause.Severity), undecided, fine}
	for _, ofHost := range grouping.By(roles, func(at role) string { return r.rank(at.rank).Host }) {
		row := cells(r.rank(ofHost[0].rank).Host, "", "", "")
		for _, alike := range grouping.By(ofHost, func(at role) int { return at.column }) {
			var ranks []int
			for _, at := range alike {
				ranks = append(ranks, at.rank)
			}
			slices.Sort(ranks)
			row[1+alike[0].column] = shaded(shades[alike[0].column], human.Ranks(ranks))
		}
		t.addCells(row...)
	}
	return t
}
