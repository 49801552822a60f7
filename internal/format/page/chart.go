package page

import (
	"fmt"
	"math"
	"strings"
)

// The plotting area within a chart's 540 by 250 units.
const left, right, top, bottom = 70.0, 516.0, 12.0, 222.0

// maxDots is the most points of a line that get a dot and a tooltip.
const maxDots = 48

type chart struct {
	Title          string
	XTicks, YTicks []mark
	Lines          []line
	Events         []mark
}

type mark struct {
	X, Y float64
	Text string
}

type line struct {
	Colour int
	Dashed bool
	Path   string
	Dots   []mark
}

// trace is a line before it is scaled. Its marks hold values.
type trace struct {
	colour int
	dashed bool
	marks  []mark
}

// axis places values between its ends.
type axis struct {
	low, high float64
	log       bool
	ticks     []float64
	label     func(float64) string
}

func (a axis) place(value, from, to float64) float64 {
	low, high := a.low, a.high
	if a.log {
		value, low, high = math.Log(value), math.Log(low), math.Log(high)
	}
	share := 0.5
	if high > low {
		share = min(max((value-low)/(high-low), 0), 1)
	}
	return math.Round(10*(from+share*(to-from))) / 10
}

// scale makes an axis for values from low to high.
type scale func(low, high float64) axis

func linear(label func(float64) string) scale {
	return func(_, high float64) axis {
		high = min(max(high, 1e-9), 1e18)
		step := math.Pow(10, math.Floor(math.Log10(high/6)))
		for _, factor := range []float64{2, 2.5, 2} {
			if high/step > 6 {
				step *= factor
			}
		}
		a := axis{high: math.Ceil(high/step) * step, label: label}
		for i := 0.0; i*step < a.high+step/2; i++ {
			a.ticks = append(a.ticks, i*step)
		}
		return a
	}
}

func logarithmic(base float64, label func(float64) string) scale {
	return func(low, high float64) axis {
		power := func(value float64) float64 { return math.Log2(min(max(value, 1e-9), 1e18)) / math.Log2(base) }
		first, last := math.Floor(power(low)), math.Ceil(power(high))
		a := axis{low: math.Pow(base, first), high: math.Pow(base, last), log: true, label: label}
		for step := max(math.Ceil((last-first)/7), 1); last >= first; last -= step {
			a.ticks = append(a.ticks, math.Pow(base, last))
		}
		return a
	}
}

func draw(title string, xScale, yScale scale, traces []trace, events []mark) chart {
	low, high := mark{X: math.Inf(1), Y: math.Inf(1)}, mark{}
	for _, t := range traces {
		for _, m := range t.marks {
			low.X, low.Y, high.X, high.Y = min(low.X, m.X), min(low.Y, m.Y), max(high.X, m.X), max(high.Y, m.Y)
		}
	}
	x, y := xScale(low.X, high.X), yScale(low.Y, high.Y)
	place := func(m mark) mark { return mark{x.place(m.X, left, right), y.place(m.Y, bottom, top), m.Text} }
	c := chart{Title: title}
	for _, tick := range x.ticks {
		c.XTicks = append(c.XTicks, place(mark{tick, y.low, x.label(tick)}))
	}
	for _, tick := range y.ticks {
		c.YTicks = append(c.YTicks, place(mark{x.low, tick, y.label(tick)}))
	}
	for _, event := range events {
		c.Events = append(c.Events, place(mark{event.X, y.low, event.Text}))
	}
	for _, t := range traces {
		l := line{Colour: t.colour, Dashed: t.dashed}
		var path strings.Builder
		for _, m := range t.marks {
			m = place(m)
			fmt.Fprintf(&path, "%g,%g ", m.X, m.Y)
			if len(t.marks) <= maxDots {
				l.Dots = append(l.Dots, m)
			}
		}
		l.Path = path.String()
		c.Lines = append(c.Lines, l)
	}
	return c
}

// round words a tick without the decimals that a measurement would have.
func round(word func(float64) string) func(float64) string {
	return func(value float64) string {
		number, unit, _ := strings.Cut(word(value), " ")
		if strings.Contains(number, ".") {
			number = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
		}
		if value == 0 {
			return number
		}
		return number + " " + unit
	}
}
