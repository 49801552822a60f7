package page

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	maxFigures = 48
	// maxColours is the number of colours that page.css has for lines.
	maxColours = 8
)

// figure shows the bandwidth and time of one collective, type, operator and root, by size.
// Each run, and each group of a run, has a colour.
type figure struct {
	Title   string
	Legend  []string // the name of each colour
	InPlace bool     // some lines are dashed, for results in place
	Charts  []chart

	bandwidths, times []dataLine
	outOfColours      bool // some runs or groups were left out
}

func (p *page) drawCurves() {
	p.Figures = truncate(p, collectFigures(p.Runs), maxFigures, "series are drawn")
	for i := range p.Figures {
		p.Figures[i].draw()
	}
}

// collectFigures sorts the curves of all runs into figures.
func collectFigures(runs []runView) []figure {
	var figures []figure
	indexOf := map[result.Series]int{}
	for _, run := range runs {
		// A logarithmic axis has no place for 0.
		rows := slices.DeleteFunc(slices.Clone(run.Results), func(row result.Row) bool {
			return row.Bytes <= 0 || row.TimeUS <= 0
		})

		for _, curve := range result.Curves(rows) {
			key := result.Series{Collective: curve.Collective, Type: curve.Type, Op: curve.Op, Root: curve.Root}
			if _, known := indexOf[key]; !known {
				indexOf[key] = len(figures)
				figures = append(figures, figure{Title: key.String()})
			}
			figures[indexOf[key]].add(run, curve)
		}
	}
	return figures
}

// add adds one curve of a run, unless it needs a new colour and none is left.
func (f *figure) add(run runView, curve result.Curve) {
	name := run.Name
	if curve.Group != 0 {
		name += fmt.Sprint(", group ", curve.Group)
	}
	oneRank := len(run.Ranks) == 1
	if oneRank {
		name += " (one rank: algorithm bandwidth)"
	}

	if !slices.Contains(f.Legend, name) {
		if len(f.Legend) == maxColours {
			f.outOfColours = true
			return
		}
		f.Legend = append(f.Legend, name)
	}

	colour := slices.Index(f.Legend, name)
	bandwidths := dataLine{colour: colour, dashed: curve.InPlace}
	times := dataLine{colour: colour, dashed: curve.InPlace}
	for _, point := range curve.Points {
		row := point.Typical()
		bandwidth := row.BusBW
		if oneRank {
			bandwidth = row.AlgBW
		}
		tip := fmt.Sprintf("%s, %s: %s, %s",
			name, human.Bytes(row.Bytes), human.Bandwidth(bandwidth), human.Microseconds(row.TimeUS))
		bandwidths.marks = append(bandwidths.marks, mark{X: float64(row.Bytes), Y: bandwidth, Text: tip})
		times.marks = append(times.marks, mark{X: float64(row.Bytes), Y: row.TimeUS, Text: tip})
	}

	f.bandwidths = append(f.bandwidths, bandwidths)
	f.times = append(f.times, times)
	f.InPlace = f.InPlace || curve.InPlace
}

func (f *figure) draw() {
	if f.outOfColours {
		f.Title += fmt.Sprintf(" (the first %d runs or groups)", maxColours)
	}

	sizeScale := logScale(2, func(bytes float64) string { return human.Bytes(int64(bytes)) })
	bandwidthScale := linearScale(tickLabel(human.Bandwidth))
	timeScale := logScale(10, tickLabel(human.Microseconds))
	f.Charts = []chart{
		drawChart("Bus bandwidth", sizeScale, bandwidthScale, f.bandwidths, nil),
		drawChart("Time per operation", sizeScale, timeScale, f.times, nil),
	}
}
