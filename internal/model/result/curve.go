package result

import (
	"cmp"
	"fmt"
	"slices"
)

// Series is what the rows of one curve share.
type Series struct {
	Collective, Type, Op string
	Root, Group          int
	InPlace              bool
}

// Series leaves out the row's size and cycle.
func (r Row) Series() Series { return Series{r.Collective, r.Type, r.Op, r.Root, r.Group, r.InPlace} }

func (s Series) String() string {
	text := s.Collective
	for _, word := range []string{s.Type, s.Op} {
		if word != "" && word != NoOp {
			text += " " + word
		}
	}
	if s.Root != NoRoot {
		text += fmt.Sprintf(", root %d", s.Root)
	}
	if s.Group != 0 {
		text += fmt.Sprintf(", group %d", s.Group)
	}
	if s.InPlace {
		text += ", in place"
	}
	return text
}

// Curve is a series by ascending size.
type Curve struct {
	Series
	Points []Point
}

// Point is the repeats of one case, from cycles or from several runs.
type Point struct {
	Bytes int64
	Rows  []Row
}

// Curves sorts rows into series, in order of first appearance.
func Curves(rows []Row) []Curve {
	var curves []Curve
	curveAt, pointAt := map[Series]int{}, map[[2]int64]int{}
	for _, row := range rows {
		at, known := curveAt[row.Series()]
		if !known {
			at, curveAt[row.Series()] = len(curves), len(curves)
			curves = append(curves, Curve{Series: row.Series()})
		}
		curve, id := &curves[at], [2]int64{int64(at), row.Bytes}
		if _, known := pointAt[id]; !known {
			pointAt[id] = len(curve.Points)
			curve.Points = append(curve.Points, Point{Bytes: row.Bytes})
		}
		point := &curve.Points[pointAt[id]]
		point.Rows = append(point.Rows, row)
	}
	for _, curve := range curves {
		slices.SortFunc(curve.Points, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	}
	return curves
}

// Typical is the repeat with the median time, or the faster of the two in the middle.
func (p Point) Typical() Row {
	rows := slices.SortedFunc(slices.Values(p.Rows), func(a, b Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	return rows[(len(rows)-1)/2]
}

// Peak is the typical row of the size with the highest bus bandwidth.
func (c Curve) Peak() Row {
	peak := c.Points[0].Typical()
	for _, point := range c.Points[1:] {
		if row := point.Typical(); row.BusBW >= peak.BusBW {
			peak = row
		}
	}
	return peak
}

// Hosts lists each host once, in the order of its first rank.
func (r *Report) Hosts() []string {
	var hosts []string
	seen := map[string]bool{}
	for _, rank := range r.Ranks {
		if !seen[rank.Host] {
			seen[rank.Host], hosts = true, append(hosts, rank.Host)
		}
	}
	return hosts
}

// Culprits lists, sorted, the hosts that errors blame.
func (r *Report) Culprits() []string {
	var hosts []string
	for _, finding := range r.Findings {
		if finding.Severity == Error {
			hosts = append(hosts, finding.Hosts...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
