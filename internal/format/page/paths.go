package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxMatrix is the most groups in the matrix of paths.
const maxMatrix = 16

// paths draws the paths between groups of hosts as a matrix. If it has no room for all, a table lists them too.
func (v *checkView) paths() []block {
	var paths []result.Path
	var medians []float64
	for _, stage := range v.Stages {
		for _, path := range stage.Paths {
			paths = append(paths, path)
			medians = append(medians, path.Median)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	unit, factor := bandwidthUnit(result.Median(medians))
	cellOf := func(p result.Path) cell { return shaded(shadeOf(p.Grade, 0, 0, 0), human.Figure(factor*p.Median)) }

	slices.SortStableFunc(paths, func(a, b result.Path) int {
		return cmp.Or(compareFaults(cellOf(a).Shade, cellOf(b).Shade), cmp.Compare(a.Median, b.Median))
	})
	var groups []string
	isGroup := map[string]bool{}
	list := newTable("Every path, slowest first", "from", "to", "median\n"+unit, "lowest\n"+unit, "pairs timed")
	for _, p := range paths {
		for _, end := range []string{p.From, p.To} {
			if !isGroup[end] {
				isGroup[end] = true
				groups = append(groups, end)
			}
		}
		list.addCells(cell{Text: p.From}, cell{Text: p.To}, cellOf(p),
			cell{Text: human.Figure(factor * p.Lowest)}, cell{Text: strconv.Itoa(p.Flows)})
	}

	caption := "Median " + unit + " of a pair of hosts under load; empty where none met"
	if len(groups) > maxMatrix {
		caption += fmt.Sprintf(". These %d of %d groups have the slowest paths", maxMatrix, len(groups))
		groups = groups[:maxMatrix]
	}
	slices.SortFunc(groups, compareNames)
	matrix := newMatrix(caption, groups)
	for _, p := range paths {
		if from, to := slices.Index(groups, p.From), slices.Index(groups, p.To); from >= 0 && to >= 0 {
			matrix.Rows[from][1+to] = cellOf(p)
			matrix.Rows[to][1+from] = cellOf(p)
		}
	}
	all := folded(human.Count(len(paths), "path")+", as a list", list.block())
	all.Fold.ScreenOnly = true
	return []block{{Table: matrix}, all}
}

// newMatrix makes an empty matrix. If the names are long, its columns have the letters of the rows.
func newMatrix(caption string, names []string) *table {
	const longestHeading = 8
	areLong := slices.ContainsFunc(names, func(name string) bool { return len(name) > longestHeading })
	t := &table{Caption: caption, Class: "dense", Head: []string{"group"}}
	for i, name := range names {
		heading := name
		if areLong {
			heading = string(rune('A' + i))
			name = heading + ": " + name
		}
		t.Head = append(t.Head, heading)
		t.addCells(append(cells(name), make([]cell, len(names))...)...)
	}
	return t
}

// compareNames puts leaf2 before leaf10.
func compareNames(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
