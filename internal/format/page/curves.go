package page

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	maxFigures = 48
	maxColours = 8
)

// figure is one collective, type, operator and root. Each run, and each of its groups, has a colour.
type figure struct {
	Title   string
	Legend  []string
	InPlace bool
	Charts  []chart

	rates, times []trace
	crowded      bool
}

func (p *page) drawCurves() {
	position := map[result.Series]int{}
	for _, r := range p.Runs {
		rows := slices.DeleteFunc(slices.Clone(r.Results), func(row result.Row) bool { return row.Bytes <= 0 || row.TimeUS <= 0 })
		for _, curve := range result.Curves(rows) {
			name, id := r.Name, curve.Series
			if id.Group != 0 {
				name += fmt.Sprint(", group ", id.Group)
			}
			id.Group, id.InPlace = 0, false
			if _, known := position[id]; !known {
				position[id] = len(p.Figures)
				p.Figures = append(p.Figures, figure{Title: id.String()})
			}
			p.Figures[position[id]].add(name, curve, len(r.Ranks) == 1)
		}
	}
	p.Figures = limit(p, p.Figures, maxFigures, "series are drawn")
	sizes := logarithmic(2, func(bytes float64) string { return human.Bytes(int64(bytes)) })
	for i := range p.Figures {
		f := &p.Figures[i]
		if f.crowded {
			f.Title += fmt.Sprintf(" (the first %d runs or groups)", maxColours)
		}
		f.Charts = []chart{
			draw("Bus bandwidth", sizes, linear(round(human.Bandwidth)), f.rates, nil),
			draw("Time per operation", sizes, logarithmic(10, round(human.Microseconds)), f.times, nil),
		}
	}
}

func (f *figure) add(name string, curve result.Curve, alone bool) {
	if alone {
		name += " (one rank: algorithm bandwidth)"
	}
	if !slices.Contains(f.Legend, name) {
		if f.crowded = len(f.Legend) == maxColours; f.crowded {
			return
		}
		f.Legend = append(f.Legend, name)
	}
	rates := trace{colour: slices.Index(f.Legend, name), dashed: curve.InPlace}
	times := rates
	for _, point := range curve.Points {
		row := point.Typical()
		if alone {
			row.BusBW = row.AlgBW
		}
		text := fmt.Sprintf("%s, %s: %s, %s", name, human.Bytes(row.Bytes), human.Bandwidth(row.BusBW), human.Microseconds(row.TimeUS))
		rates.marks = append(rates.marks, mark{float64(row.Bytes), row.BusBW, text})
		times.marks = append(times.marks, mark{float64(row.Bytes), row.TimeUS, text})
	}
	f.rates, f.times, f.InPlace = append(f.rates, rates), append(f.times, times), f.InPlace || curve.InPlace
}
