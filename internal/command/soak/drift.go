package soak

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const driftKind = "drift"

const (
	// driftTolerance is the share of its bandwidth that a soak may lose, unless --tolerance says otherwise.
	driftTolerance = 0.15
	// Where ranks share CPUs or a GPU, other programs move the figures. A loss is then reported past sharedTolerance,
	// and fails only past sharedFailingLoss, and only if there is a network that it could be the fault of.
	sharedTolerance   = 0.5
	sharedFailingLoss = 0.75
	// failingSeconds is the shortest loss that fails a soak.
	failingSeconds = 2
)

// A stretch lasts a tenth of the soak, and has at least so many points. Slow passes make long points, and so few.
const (
	minGoodPoints = 5
	minSlowPoints = 3
	minPoints     = minGoodPoints + minSlowPoints
)

// driftRules say what loss of bandwidth matters.
type driftRules struct {
	// tolerance is that of --tolerance, or 0.
	tolerance float64
	// sharesDevices says that the back end is the host's, or that some GPU holds several ranks.
	sharesDevices bool
	hasNetwork    bool
}

// judge gives a finding if some stretch of the soak was clearly slower than an earlier one.
func (r driftRules) judge(soak *result.Soak) []result.Finding {
	if soak.Recoveries > 0 { // That has failed the soak already, and a shrink changes the bandwidth.
		return nil
	}
	tolerance := cmp.Or(r.tolerance, driftTolerance)
	isLenient := r.sharesDevices && r.tolerance == 0
	if isLenient {
		tolerance = sharedTolerance
	}
	worst := worstFall(soak.Timeline, soak.PlannedSeconds/10)
	if worst.certainLoss <= tolerance {
		return nil
	}

	before := busBWAt(worst.good, 0.5)
	slow := widen(soak.Timeline, worst.from, worst.to, before*(1-tolerance))
	after := busBWAt(slow, 0.5)
	until := "to " + offset(endOf(slow))
	if endOf(slow) == endOf(soak.Timeline) {
		until = "on"
	}
	finding := result.Blame(nil, driftKind, fmt.Sprintf("bus bandwidth fell by %.0f%%, from %s to %s, from %s %s",
		100*(1-after/before), human.Bandwidth(before), human.Bandwidth(after), offset(slow[0].StartSeconds), until))
	finding.Fix = "look for heat, a failing link or other traffic at that time, and run ncclrun check"

	isBrief := endOf(slow)-slow[0].StartSeconds < failingSeconds
	if isBrief || isLenient && (!r.hasNetwork || worst.certainLoss <= sharedFailingLoss) {
		finding.Severity = result.Warning
	}
	return []result.Finding{finding}
}

// fall is a stretch of a timeline, timeline[from:to], beside a good one that came before it.
type fall struct {
	good     []result.SoakPoint
	from, to int
	// certainLoss is the share by which the stretch's upper quartile is below the good one's lower quartile.
	// Noise widens the quartiles, and so makes it smaller.
	certainLoss float64
}

// worstFall finds the stretch that is furthest below the best one before it.
func worstFall(timeline []result.SoakPoint, seconds float64) fall {
	// best[i] is the best stretch that ends before point i.
	best := make([][]result.SoakPoint, len(timeline)+1)
	var bestLevel float64
	var worst fall
	for to := 1; to <= len(timeline); to++ {
		best[to] = best[to-1]
		good := lastStretch(timeline[:to], seconds, minGoodPoints)
		if level := busBWAt(good, 0.25); level > bestLevel {
			best[to] = good
			bestLevel = level
		}

		slow := lastStretch(timeline[:to], seconds, minSlowPoints)
		from := to - len(slow)
		if slow == nil || best[from] == nil {
			continue
		}
		if loss := 1 - busBWAt(slow, 0.75)/busBWAt(best[from], 0.25); loss > worst.certainLoss {
			worst = fall{good: best[from], from: from, to: to, certainLoss: loss}
		}
	}
	return worst
}

// lastStretch gives the fewest last points that last so many seconds and are at least count, or nil if none do.
func lastStretch(points []result.SoakPoint, seconds float64, count int) []result.SoakPoint {
	for from := len(points) - count; from >= 0; from-- {
		if endOf(points)-points[from].StartSeconds >= seconds {
			return points[from:]
		}
	}
	return nil
}

// widen moves the ends of timeline[from:to] to where the bandwidth crosses limit. Some point in it must be below that.
func widen(timeline []result.SoakPoint, from, to int, limit float64) []result.SoakPoint {
	for timeline[from].BusBW >= limit {
		from++
	}
	for timeline[to-1].BusBW >= limit {
		to--
	}
	for from > 0 && timeline[from-1].BusBW < limit {
		from--
	}
	for to < len(timeline) && timeline[to].BusBW < limit {
		to++
	}
	return timeline[from:to]
}

// driftPercent is the change in bandwidth from the first quarter of a timeline's time to its last.
// It is nil if the timeline is too short to tell, or moved no data between ranks.
func driftPercent(timeline []result.SoakPoint) *float64 {
	if len(timeline) < minPoints {
		return nil
	}
	quarter := (endOf(timeline) - timeline[0].StartSeconds) / 4
	count := minSlowPoints
	for count < len(timeline) && endOf(timeline[:count])-timeline[0].StartSeconds < quarter {
		count++
	}
	first := busBWAt(timeline[:count], 0.5)
	last := busBWAt(lastStretch(timeline, quarter, minSlowPoints), 0.5)
	if first > 0 {
		return new(100 * (last/first - 1))
	}
	return nil
}

// busBWAt gives the bandwidth that has that share of the points below it, or 0 if there are none.
func busBWAt(points []result.SoakPoint, share float64) float64 {
	if len(points) == 0 {
		return 0
	}
	rates := make([]float64, len(points))
	for i, point := range points {
		rates[i] = point.BusBW
	}
	slices.Sort(rates)
	return rates[int(share*float64(len(rates)-1))]
}

func endOf(points []result.SoakPoint) float64 {
	last := points[len(points)-1]
	return last.StartSeconds + last.Seconds
}

func offset(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}
