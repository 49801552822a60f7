package table

import (
	"fmt"
	"io"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// maxLatencyBytes is the largest size whose time is called a latency.
const maxLatencyBytes = 4 << 10

// peaks holds the two rows that sum up one collective in one group.
type peaks struct {
	name     string
	fastest  result.Row  // has the highest bandwidth out of place
	smallest *result.Row // nil if no size is small enough to show the latency
}

// writePeaks writes a line for each collective, with its best bandwidth and its latency.
func writePeaks(columns io.Writer, rows []result.Row) {
	for _, p := range findPeaks(rows) {
		cells := []string{p.name + ":"}
		size := human.Bytes(p.fastest.Bytes)
		switch {
		case p.fastest.BusBW > 0:
			cells = append(cells, fmt.Sprintf("peak busbw %s at %s", human.Bandwidth(p.fastest.BusBW), size))
		case p.fastest.AlgBW > 0:
			cells = append(cells, fmt.Sprintf("peak algbw %s at %s", human.Bandwidth(p.fastest.AlgBW), size))
		}
		if row := p.smallest; row != nil {
			latency := human.Microseconds(row.TimeUS)
			cells = append(cells, fmt.Sprintf("latency %s at %s", latency, human.Bytes(row.Bytes)))
		}
		writeCells(columns, cells...)
	}
}

// findPeaks returns the peaks of each collective and group, over all of its types, operators and roots.
func findPeaks(rows []result.Row) []*peaks {
	var all []*peaks
	byName := map[string]*peaks{}
	for _, curve := range result.Curves(rows) {
		name := result.Series{Collective: curve.Collective, Root: result.NoRoot, Group: curve.Group}.String()
		for _, point := range curve.Points {
			row := point.Typical()
			if !row.DidWork() {
				continue
			}
			if byName[name] == nil {
				byName[name] = &peaks{name: name, fastest: row}
				all = append(all, byName[name])
			}
			byName[name].consider(row)
		}
	}
	return all
}

func (p *peaks) consider(row result.Row) {
	if !row.InPlace && row.AlgBW > p.fastest.AlgBW {
		p.fastest = row
	}
	if row.Bytes <= maxLatencyBytes && (p.smallest == nil || row.Bytes < p.smallest.Bytes) {
		p.smallest = &row
	}
}
