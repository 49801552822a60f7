package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	// maxHostRows is the most hosts that get a row each. A larger fleet gets a tile each, and rows for the worst.
	maxHostRows = 16
	tilesPerRow = 50
)

type heat struct {
	Hosts         int
	Columns       []result.Stage
	Worst, Folded []heatRow
	Tiles         []heatRow
	MatrixHost    string
	MatrixRanks   []int
	Matrix        []heatRow
}

type heatRow struct {
	Name  string
	Cells []cell
}

type cell struct{ Shade, Text, Tip string }

func drawHeat(check *result.Check) *heat {
	stages, hosts := check.ByHost()
	h := &heat{Hosts: len(hosts), Columns: stages}
	for i, host := range result.WorstFirst(hosts) {
		row := heatRow{Name: host.Host}
		for column, score := range host.Stages {
			c := shade(score, check.Tolerance)
			c.Text = strings.Replace(c.Text, " "+unit(stages[column].Median), "", 1) // it heads the column
			row.Cells = append(row.Cells, c)
		}
		if i < maxHostRows {
			h.Worst = append(h.Worst, row)
		} else if host.Worst.Grade != result.Good {
			h.Folded = append(h.Folded, row)
		}
	}
	if len(hosts) > maxHostRows {
		for some := range slices.Chunk(hosts, tilesPerRow) {
			row := heatRow{Name: some[0].Host}
			for _, host := range some {
				tile := shade(host.Worst, check.Tolerance)
				tile.Tip = fmt.Sprintf("%s, %s: %s", host.Host, h.Columns[slices.Index(host.Stages, host.Worst)].Title(), tile.Tip)
				row.Cells = append(row.Cells, tile)
			}
			h.Tiles = append(h.Tiles, row)
		}
	}
	if m := check.WorstMatrix(); m != nil {
		h.drawMatrix(m, check.Tolerance)
	}
	return h
}

func (h *heat) drawMatrix(m *result.Matrix, tolerance float64) {
	h.MatrixHost, h.MatrixRanks = m.Host, m.Ranks
	for _, from := range m.Ranks {
		row := heatRow{Name: fmt.Sprint("rank ", from)}
		for _, to := range m.Ranks {
			score := m.Pairs[[2]int{from, to}]
			c := shade(score, tolerance)
			if score != nil && score.Bandwidth > 0 && from > to {
				c.Text = human.Microseconds(score.LatencyUS)
			}
			row.Cells = append(row.Cells, c)
		}
		h.Matrix = append(h.Matrix, row)
	}
}

// shade shows the grade, and warns of a good score that has used up half the tolerance.
func shade(score *result.Score, tolerance float64) cell {
	if score == nil {
		return cell{Shade: "none"}
	}
	c := cell{"ok", human.Bandwidth(score.Bandwidth), fmt.Sprintf("%.0f%% of the median", 100*score.Share())}
	switch {
	case score.Grade == result.Broken:
		c = cell{"failed", "failed", "failed"}
	case score.Grade == result.Undecided:
		c.Shade, c.Text = "undecided", c.Text+" ?"
	case score.Grade != result.Good:
		c.Shade = "slow"
	case score.Share() < 1-tolerance/2:
		c.Shade = "low"
	}
	return c
}

func unit(gbs float64) string {
	_, name, _ := strings.Cut(human.Bandwidth(gbs), " ")
	return name
}
