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

// Series returns the series that the row belongs to, whatever its size and cycle.
func (r Row) Series() Series {
	return Series{Collective: r.Collective, Type: r.Type, Op: r.Op, Root: r.Root, Group: r.Group, InPlace: r.InPlace}
}

// String names the series, as in "reduce float sum, root 0, in place".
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

// Curve holds the points of a series, by ascending size.
type Curve struct {
	Series
	Points []Point
}

// Point holds the repeated measurements of one case, which come from cycles or from several runs.
type Point struct {
	Bytes int64
	Rows  []Row
}

// Curves groups rows into curves, which come in the order of their first rows.
func Curves(rows []Row) []Curve {
	type pointKey struct {
		curve int
		bytes int64
	}
	var curves []Curve
	curveIndex := map[Series]int{}
	pointIndex := map[pointKey]int{}

	for _, row := range rows {
		series := row.Series()
		if _, known := curveIndex[series]; !known {
			curveIndex[series] = len(curves)
			curves = append(curves, Curve{Series: series})
		}

		key := pointKey{curve: curveIndex[series], bytes: row.Bytes}
		curve := &curves[key.curve]
		if _, known := pointIndex[key]; !known {
			pointIndex[key] = len(curve.Points)
			curve.Points = append(curve.Points, Point{Bytes: row.Bytes})
		}

		point := &curve.Points[pointIndex[key]]
		point.Rows = append(point.Rows, row)
	}

	for _, curve := range curves {
		slices.SortFunc(curve.Points, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	}
	return curves
}

// Typical returns the row with the median time, or the faster of the two in the middle.
func (p Point) Typical() Row {
	rows := slices.SortedFunc(slices.Values(p.Rows), func(a, b Row) int { return cmp.Compare(a.TimeUS, b.TimeUS) })
	return rows[(len(rows)-1)/2]
}

// Peak returns the typical row of the size with the highest bus bandwidth.
func (c Curve) Peak() Row {
	peak := c.Points[0].Typical()
	for _, point := range c.Points[1:] {
		if row := point.Typical(); row.BusBW >= peak.BusBW {
			peak = row
		}
	}
	return peak
}
