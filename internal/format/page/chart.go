package page

import (
	"fmt"
	"math"
	"strings"
)

// These are the edges of the plotting area, within the 540 by 250 units of a chart. page.html repeats them.
const (
	left   = 70.0
	right  = 516.0
	top    = 12.0
	bottom = 222.0
)

// maxDots is the most points that a line can have and still get a dot and a tooltip at each.
const maxDots = 48

// chart is a line chart, in the coordinates of its SVG.
type chart struct {
	Title          string
	XTicks, YTicks []mark
	Lines          []line
	Events         []mark // each is drawn as a vertical line
}

// mark is a point with a label or a tooltip.
type mark struct {
	X, Y float64
	Text string
}

type line struct {
	Colour int
	Dashed bool
	Path   string // the points of an SVG polyline
	Dots   []mark
}

// dataLine is a line before it is scaled. Its marks hold values, not coordinates.
type dataLine struct {
	colour int
	dashed bool
	marks  []mark
}

// drawChart scales data to fit a chart. Only the X and the Text of an event are used.
func drawChart(title string, xScale, yScale scale, data []dataLine, events []mark) chart {
	low, high := bounds(data)
	x := xScale(low.X, high.X)
	y := yScale(low.Y, high.Y)
	place := func(xValue, yValue float64, text string) mark {
		return mark{X: x.place(xValue, left, right), Y: y.place(yValue, bottom, top), Text: text}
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
		var points []mark
		for _, m := range d.marks {
			points = append(points, place(m.X, m.Y, m.Text))
		}
		l := line{Colour: d.colour, Dashed: d.dashed, Path: polyline(points)}
		if len(points) <= maxDots {
			l.Dots = points
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

// bounds returns the lowest and the highest values on each axis. The highest are at least 0.
func bounds(data []dataLine) (low, high mark) {
	low = mark{X: math.Inf(1), Y: math.Inf(1)}
	for _, d := range data {
		for _, m := range d.marks {
			low = mark{X: min(low.X, m.X), Y: min(low.Y, m.Y)}
			high = mark{X: max(high.X, m.X), Y: max(high.Y, m.Y)}
		}
	}
	return low, high
}

func polyline(points []mark) string {
	var path strings.Builder
	for _, point := range points {
		fmt.Fprintf(&path, "%g,%g ", point.X, point.Y)
	}
	return path.String()
}
