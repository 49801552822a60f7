package page

import (
	"fmt"
	"math"
	"strings"
)

// maxDots is the most points of a line that get a marker. A longer line gets a few, if it must be told from others.
const maxDots = 32

// chart is a line chart. Its coordinates are percentages of the plotting area, so that its text keeps its size on
// any screen.
type chart struct {
	Title          string
	XTicks, YTicks []mark
	Lines          []line
	Events         []mark // each is drawn as a vertical line
}

// mark is a point, or a place on an axis with its label.
type mark struct {
	X, Y float64
	Text string
}

type line struct {
	Style  int // chooses both the colour and the marker
	Dashed bool
	Path   string // the points of an SVG polyline
	Dots   []mark
}

// legendEntry names a line's style.
type legendEntry struct {
	Style  int
	Dashed bool
	Name   string
}

// dataLine is a line before it is scaled. Its marks hold values, not coordinates.
type dataLine struct {
	style  int
	dashed bool
	marks  []mark
}

// drawChart scales data to fit a chart. Only the X and the Text of an event are used.
func drawChart(title string, xScale, yScale scale, data []dataLine, events []mark) chart {
	least, most := bounds(data)
	x := xScale(least.X, most.X)
	y := yScale(least.Y, most.Y)
	place := func(xValue, yValue float64, text string) mark {
		return mark{X: x.place(xValue, 0, 100), Y: y.place(yValue, 100, 0), Text: text}
	}

	c := chart{Title: title}
	for _, tick := range x.ticks {
		c.XTicks = append(c.XTicks, place(tick, y.low, x.label(tick)))
	}
	for _, tick := range y.ticks {
		c.YTicks = append(c.YTicks, place(x.low, tick, y.label(tick)))
	}
	for _, event := range events {
		c.Events = append(c.Events, place(event.X, y.low, event.Text))
	}

	for _, d := range data {
		l := line{Style: d.style, Dashed: d.dashed}
		var path strings.Builder
		stride := (len(d.marks) + maxDots - 1) / maxDots
		for i, m := range d.marks {
			point := place(m.X, m.Y, "")
			fmt.Fprintf(&path, "%g,%g ", point.X, point.Y)
			if stride == 1 || len(data) > 1 && i%stride == 0 {
				l.Dots = append(l.Dots, point)
			}
		}
		l.Path = path.String()
		c.Lines = append(c.Lines, l)
	}
	return c
}

// bounds returns the lowest and the highest values on each axis. The highest are at least 0.
func bounds(data []dataLine) (least, most mark) {
	least = mark{X: math.Inf(1), Y: math.Inf(1)}
	for _, d := range data {
		for _, m := range d.marks {
			least = mark{X: min(least.X, m.X), Y: min(least.Y, m.Y)}
			most = mark{X: max(most.X, m.X), Y: max(most.Y, m.Y)}
		}
	}
	return least, most
}
