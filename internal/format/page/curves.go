package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// maxCharts is the most series that get charts. The others get only their tables.
	maxCharts = 48
	// maxStyles is the number of colours and markers that there are for lines.
	maxStyles = 8
)

// runCurve is one curve of one run.
type runCurve struct {
	result.Curve
	run *run
}

// owner names the run and the group that the curve belongs to.
func (c runCurve) owner() string {
	if c.Group != 0 {
		return fmt.Sprint(c.run.name, ", group ", c.Group)
	}
	return c.run.name
}

// bandwidth returns a row's bus bandwidth. One rank has none, so it gets the algorithm's.
func (c runCurve) bandwidth(row result.Row) float64 {
	if len(c.run.Ranks) == 1 {
		return row.AlgBW
	}
	return row.BusBW
}

func (c runCurve) label() string {
	if len(c.run.Ranks) == 1 {
		return c.owner() + " (one rank: algorithm bandwidth)"
	}
	return c.owner()
}

// curveSections gives a section for each collective, type, operator and root, with the runs overlaid.
func curveSections(runs []*run) []section {
	var curves []runCurve
	for _, r := range runs {
		for _, curve := range result.Curves(r.Results) {
			curves = append(curves, runCurve{Curve: curve, run: r})
		}
	}
	seriesOf := func(c runCurve) result.Series {
		return result.Series{Collective: c.Collective, Type: c.Type, Op: c.Op, Root: c.Root}
	}

	all := grouping.By(curves, seriesOf)
	styles := chooseStyles(all)
	var sections []section
	for i, series := range all {
		s := section{Title: seriesOf(series[0]).String()}
		if i < maxCharts {
			s.Blocks = drawCurves(series, styles)
		}
		s.Blocks = append(s.Blocks, tabulateCurves(series, len(all) > 2)...)
		if i <= maxCharts {
			sections = append(sections, s)
			continue
		}
		last := &sections[maxCharts]
		if i == maxCharts+1 {
			*last = section{Title: "More series", Blocks: []block{folded(last.Title, last.Blocks...)}}
		}
		last.Blocks = append(last.Blocks, folded(s.Title, s.Blocks...))
	}
	return sections
}

// chooseStyles gives each owner one style for the whole page. Two owners have the same only if no chart has both, and
// one for which no such style is left gets none.
func chooseStyles(all [][]runCurve) map[string]int {
	styles := map[string]int{}
	var ownersOf [][]string
	for _, series := range all[:min(len(all), maxCharts)] {
		var owners []string
		for _, curves := range grouping.By(series, runCurve.owner) {
			owners = append(owners, curves[0].owner())
		}
		ownersOf = append(ownersOf, owners[:min(len(owners), maxStyles)])
	}

	for _, owner := range slices.Concat(ownersOf...) {
		if _, chosen := styles[owner]; chosen {
			continue
		}
		taken := map[int]bool{}
		for _, owners := range ownersOf {
			for _, other := range owners {
				if style, chosen := styles[other]; chosen && slices.Contains(owners, owner) {
					taken[style] = true
				}
			}
		}
		for offset := range maxStyles {
			if style := (len(styles) + offset) % maxStyles; !taken[style] {
				styles[owner] = style
				break
			}
		}
	}
	return styles
}

func drawCurves(series []runCurve, styles map[string]int) []block {
	var legend []legendEntry
	var bandwidths, times []dataLine
	ownerOf := map[int]string{}
	leftOut := map[string]bool{}
	for _, curve := range series {
		style, hasStyle := styles[curve.owner()]
		if !hasStyle || cmp.Or(ownerOf[style], curve.owner()) != curve.owner() {
			leftOut[curve.owner()] = true
			continue
		}

		bandwidth := dataLine{style: style, dashed: curve.InPlace}
		elapsed := bandwidth
		for _, point := range curve.Points {
			if row := point.Typical(); row.Bytes > 0 && row.TimeUS > 0 { // A logarithmic axis has no place for 0.
				bandwidth.marks = append(bandwidth.marks, mark{X: float64(row.Bytes), Y: curve.bandwidth(row)})
				elapsed.marks = append(elapsed.marks, mark{X: float64(row.Bytes), Y: row.TimeUS})
			}
		}
		if len(elapsed.marks) == 0 {
			continue
		}
		ownerOf[style] = curve.owner()
		bandwidths = append(bandwidths, bandwidth)
		times = append(times, elapsed)
		legend = append(legend, legendEntry{Style: style, Dashed: curve.InPlace, Name: curve.label() + placeOf(curve)})
	}
	if len(legend) == 0 {
		return nil
	}

	blocks := []block{{Legend: legend}, {Charts: []chart{
		drawChart("Bus bandwidth", sizeScale(), linearScale(tickLabel(human.Bandwidth)), bandwidths, nil),
		drawChart("Time per operation", sizeScale(), logScale(10, tickLabel(human.Microseconds)), times, nil),
	}}}
	if len(leftOut) > 0 {
		blocks = append(blocks, paragraph("The charts have no room for %s, which only the tables have.",
			human.List(slices.Sorted(maps.Keys(leftOut)))))
	}
	return blocks
}

func sizeScale() scale {
	return logScale(2, func(bytes float64) string { return human.Bytes(int64(bytes)) })
}

func placeOf(c runCurve) string {
	if c.InPlace {
		return ", in place"
	}
	return ""
}

// tabulateCurves gives the figures of a series, with a few curves side by side in each table.
func tabulateCurves(series []runCurve, isFolded bool) []block {
	const curvesPerTable, mostSizesShown = 4, 40
	var blocks []block
	for curves := range slices.Chunk(series, curvesPerTable) {
		t := newTable("Figures; of repeats, the median", "size")
		rowOf := map[int64][]cell{}
		for _, curve := range curves {
			first := len(t.Head)
			name := curve.label() + placeOf(curve)
			t.Head = append(t.Head, name+"\ntime", name+"\nbandwidth", name+"\nalgorithm")
			for _, point := range curve.Points {
				if rowOf[point.Bytes] == nil {
					rowOf[point.Bytes] = make([]cell, 1+3*len(curves))
					rowOf[point.Bytes][0].Text = formatSize(point.Bytes)
				}
				copy(rowOf[point.Bytes][first:], curve.cellsOf(point))
			}
		}
		for _, size := range slices.Sorted(maps.Keys(rowOf)) {
			t.addCells(rowOf[size]...)
		}
		blocks = append(blocks, t.foldedAfter(mostSizesShown)...)
	}
	if isFolded || len(series) > curvesPerTable {
		return []block{folded("The figures, as tables", blocks...)}
	}
	return blocks
}

// cellsOf gives a point's time, its bandwidth and what NCCL chose for it.
func (c runCurve) cellsOf(point result.Point) []cell {
	typical := point.Typical()
	row := cells(human.Microseconds(typical.TimeUS), human.Bandwidth(c.bandwidth(typical)),
		formatChoice(typical.Choice))
	if slices.ContainsFunc(point.Rows, result.Row.IsWrong) {
		row[1] = shaded(failed, row[1].Text+", wrong data")
	}
	return row
}

// formatSize adds the exact size to one that its unit may round.
func formatSize(bytes int64) string {
	if bytes < 1024 || bytes&(bytes-1) == 0 {
		return human.Bytes(bytes)
	}
	return fmt.Sprintf("%s (%d B)", human.Bytes(bytes), bytes)
}

func formatChoice(c result.Choice) string {
	channels := ifKnown(c.Channels, func(n int) string { return human.Count(n, "channel") })
	return joinFacts(c.Algorithm, c.Protocol, channels)
}
