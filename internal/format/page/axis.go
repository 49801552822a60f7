package page

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// These are the most intervals between the ticks of an axis.
const (
	maxLinearSteps = 6
	maxLogSteps    = 7
)

// axis maps values between its two ends to coordinates.
type axis struct {
	low, high float64
	log       bool
	ticks     []float64
	label     func(float64) string
}

// place returns the coordinate of a value, to one decimal, on an axis that is drawn between from and to.
func (a axis) place(value, from, to float64) float64 {
	low, high := a.low, a.high
	if a.log {
		value, low, high = math.Log(value), math.Log(low), math.Log(high)
	}

	share := 0.5 // An axis of a single value has it in the middle.
	if high > low {
		share = min(max((value-low)/(high-low), 0), 1)
	}
	return math.Round(10*(from+share*(to-from))) / 10
}

// scale makes an axis that holds the values from low to high.
type scale func(low, high float64) axis

// linearScale makes axes that start at 0 and end at a tick.
func linearScale(label func(float64) string) scale {
	return func(_, high float64) axis {
		ticks := linearTicks(high)
		return axis{high: ticks[len(ticks)-1], ticks: ticks, label: label}
	}
}

// linearTicks returns round numbers from 0 to at least high. Their step is 1, 2 or 5 times a power of ten.
func linearTicks(high float64) []float64 {
	high = clamp(high)
	step := math.Pow(10, math.Floor(math.Log10(high/maxLinearSteps)))
	for _, factor := range []float64{2, 2.5, 2} { // These take the step from 1 to 2, to 5, and to 10.
		if high/step > maxLinearSteps {
			step *= factor
		}
	}

	ticks := []float64{0}
	for i := 1.0; i <= math.Ceil(high/step); i++ {
		ticks = append(ticks, i*step)
	}
	return ticks
}

// closeScale makes axes that need not start at 0, so that a loss of a few per cent can be seen. They span at least a
// fifth of the highest value, so that noise stays small.
func closeScale(low, high float64) axis {
	high = clamp(high)
	low = max(min(low, 0.8*high), 0)
	step := linearTicks(high - low)[1]
	a := axis{label: func(value float64) string { return fmt.Sprintf("%.4g", value) }}
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		a.ticks = append(a.ticks, i*step)
	}
	a.low = a.ticks[0]
	a.high = a.ticks[len(a.ticks)-1]
	return a
}

// dateScale makes axes of Unix times, with a tick at each end and evenly between them.
func dateScale(zone *time.Location) scale {
	return func(low, high float64) axis {
		const steps, day = 4, 24 * 3600
		layout := "Jan 2"
		if high-low < steps*day {
			layout = "Jan 2 15:04"
		}
		label := func(unix float64) string { return time.Unix(int64(unix), 0).In(zone).Format(layout) }
		a := axis{low: low, high: high, label: label}
		for i := range steps + 1 {
			a.ticks = append(a.ticks, low+(high-low)*float64(i)/steps)
		}
		return a
	}
}

// logScale makes logarithmic axes whose ends and ticks are powers of base.
func logScale(base float64, label func(float64) string) scale {
	exponent := func(value float64) float64 { return math.Log2(clamp(value)) / math.Log2(base) }
	return func(low, high float64) axis {
		first := math.Floor(exponent(low))
		last := math.Ceil(exponent(high))
		a := axis{low: math.Pow(base, first), high: math.Pow(base, last), log: true, label: label}

		// Counting down gives the largest value a tick.
		step := max(math.Ceil((last-first)/maxLogSteps), 1)
		for power := last; power >= first; power -= step {
			a.ticks = append(a.ticks, math.Pow(base, power))
		}
		return a
	}
}

// elapsedScale makes axes of seconds that end with the run, and whose ticks count in a unit that suits its length.
func elapsedScale(runSeconds float64) scale {
	return func(_, high float64) axis {
		high = max(high, runSeconds)
		unitSeconds, unitName := 1.0, "s"
		switch {
		case high >= 3*3600:
			unitSeconds, unitName = 3600, "h"
		case high >= 3*60:
			unitSeconds, unitName = 60, "min"
		}

		label := func(seconds float64) string { return fmt.Sprintf("%.4g %s", seconds/unitSeconds, unitName) }
		a := axis{high: high, label: label}
		for _, tick := range linearTicks(high / unitSeconds) {
			if tick*unitSeconds <= high {
				a.ticks = append(a.ticks, tick*unitSeconds)
			}
		}
		return a
	}
}

// clamp keeps a value from a file within the range where logarithms and ticks are finite.
func clamp(value float64) float64 { return min(max(value, 1e-9), 1e18) }

// tickLabel turns the format of a measurement into that of a tick, which has no trailing zeros, and no unit at 0.
func tickLabel(format func(float64) string) func(float64) string {
	return func(value float64) string {
		number, unit, _ := strings.Cut(format(value), " ")
		if strings.Contains(number, ".") {
			number = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
		}
		if value == 0 {
			return number
		}
		return number + " " + unit
	}
}
