package history

import (
	"math"
	"slices"
)

// fewestHosts is how many like hosts it takes to tell what one has lost from what all have.
const fewestHosts = 3

// separate splits the figures of like parts into what the fleet did, and what each part did apart from that.
//
// A night's level is the median of how far each part is from its own earlier nights. A part that is new has no say in
// it, so a batch of faster or slower hosts can come or go without moving it.
func (j *judge) separate(alike []int) (parts []*track, fleet *track) {
	for _, i := range alike {
		series := &j.Series[i]
		t := &track{series: i, host: series.Host, measure: series.Measure}
		t.nights = make([]int32, 0, len(series.Points))
		t.logs = make([]float64, 0, len(series.Points))
		for _, point := range series.Points {
			if j.uses(series, point) {
				t.add(point.Night, math.Log(float64(point.Value)))
			}
		}
		parts = append(parts, t)
	}
	if parts[0].host == "" {
		parts[0].series = -1
		return nil, parts[0]
	}

	levels := levelFinder{parts: parts, next: make([]int, len(parts)), sums: make([]float64, len(parts))}
	fleet = &track{series: -1, measure: parts[0].measure}
	isKnown := false
	for night := range int32(j.tonight + 1) {
		if isKnown = levels.advance(night); isKnown {
			fleet.add(night, levels.level)
		}
	}

	// All is put at tonight's level, so that the latest figures are as they were measured.
	var usual []float64
	for i, t := range parts {
		t.alone = !isKnown
		for k := range t.logs {
			t.logs[k] += levels.level
		}
		if t.reaches(j.tonight) {
			usual = append(usual, levels.sums[i]/float64(len(t.logs)))
		}
	}
	if len(usual) > 0 {
		middle := median(usual)
		for k := range fleet.logs {
			fleet.logs[k] += middle
		}
	}
	return parts, fleet
}

// levelFinder goes through the nights in order, and takes each one's level out of the parts' figures.
type levelFinder struct {
	// parts is sorted by host.
	parts []*track
	// next counts each part's figures so far, and sums adds them up.
	next  []int
	sums  []float64
	level float64
	// hasBegun is false until the first night, whose level is 0.
	hasBegun bool
}

// advance reports whether the night has enough hosts to give a level. If not, the last one stands.
func (f *levelFinder) advance(night int32) bool {
	var present []int
	var departures []float64
	var hosts []string
	for i, t := range f.parts {
		if f.next[i] == len(t.nights) || t.nights[f.next[i]] != night {
			continue
		}
		present = append(present, i)
		if f.next[i] > 0 {
			departures = append(departures, t.logs[f.next[i]]-f.sums[i]/float64(f.next[i]))
		}
		hasSay := f.next[i] > 0 || !f.hasBegun
		if hasSay && len(hosts) < fewestHosts && !slices.Contains(hosts, t.host) {
			hosts = append(hosts, t.host)
		}
	}
	isKnown := len(hosts) == fewestHosts
	if isKnown && f.hasBegun {
		f.level = median(departures)
	}
	f.hasBegun = f.hasBegun || len(present) > 0

	for _, i := range present {
		log := &f.parts[i].logs[f.next[i]]
		*log -= f.level
		f.sums[i] += *log
		f.next[i]++
	}
	return isKnown
}
