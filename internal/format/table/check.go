package table

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// writeCheck writes a line for each stage of a check, and the pairs of ranks inside its worst host.
func writeCheck(columns io.Writer, check *result.Check) {
	writeCells(columns, "stage", "rounds", "median", "worst", "ceiling", "latency", "grades")
	for _, stage := range check.Stages {
		if len(stage.Scores) > 0 {
			writeStage(columns, stage)
		}
	}
	fmt.Fprintln(columns)

	// Two ranks make one pair, which its stage's line has already shown.
	if m := check.WorstMatrix(); m != nil && len(m.Ranks) > 2 {
		writeMatrix(columns, m)
	}
}

func writeStage(columns io.Writer, stage result.Stage) {
	worst := stage.Scores[0].Bandwidth
	countOf := map[result.Grade]int{}
	for _, score := range stage.Scores {
		worst = min(worst, score.Bandwidth)
		countOf[score.Grade]++
	}

	var grades []string
	for _, grade := range slices.Sorted(maps.Keys(countOf)) {
		grades = append(grades, fmt.Sprintf("%d %s", countOf[grade], grade))
	}
	writeCells(columns,
		stage.Title(),
		strconv.Itoa(stage.Rounds),
		human.Bandwidth(stage.Median),
		human.Bandwidth(worst),
		orDash(stage.Ceiling, human.Bandwidth),
		orDash(stage.LatencyUS(), human.Microseconds),
		strings.Join(grades, ", "))
}

func writeMatrix(columns io.Writer, m *result.Matrix) {
	fmt.Fprintf(columns, "Pairs on %s, the host with the worst one: GB/s above the diagonal, microseconds below\n",
		human.Line(m.Host))
	heading := []string{"rank"}
	for _, rank := range m.Ranks {
		heading = append(heading, strconv.Itoa(rank))
	}
	writeCells(columns, heading...)

	for _, row := range m.Ranks {
		cells := []string{strconv.Itoa(row)}
		for _, column := range m.Ranks {
			cells = append(cells, matrixCell(m, row, column))
		}
		writeCells(columns, cells...)
	}
	fmt.Fprintln(columns)
}

func matrixCell(m *result.Matrix, row, column int) string {
	score := m.Pairs[[2]int{row, column}]
	switch {
	case score == nil:
		return "-"
	case row < column:
		return orDash(score.Bandwidth, human.Figure)
	}
	return orDash(score.LatencyUS, human.Figure)
}
