package page

import (
	"maps"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func tuneSection(tune *result.Tune) section {
	blocks := []block{paragraph("NCCL's defaults are best of all that was tried, so the table has no rules.")}
	if tune.Rules > 0 {
		rules := human.Count(tune.Rules, "rule")
		blocks = []block{paragraph("The table for %s has %s:", tune.Plugin, rules), {Code: tune.Table}}
	}
	for _, sizes := range grouping.By(tune.Sizes, func(s result.TunedSize) string { return s.Collective }) {
		blocks = append(blocks, drawGains(sizes)...)
		blocks = append(blocks, tabulateTuned(sizes))
	}
	return section{Title: "Tune", Blocks: blocks}
}

// drawGains charts one collective's times by size, by default and tuned.
func drawGains(sizes []result.TunedSize) []block {
	byDefault, tuned := dataLine{style: 0, dashed: true}, dataLine{style: 1}
	for _, s := range sizes {
		if s.Bytes > 0 && s.DefaultUS > 0 && s.TunedUS > 0 {
			byDefault.marks = append(byDefault.marks, mark{X: float64(s.Bytes), Y: s.DefaultUS})
			tuned.marks = append(tuned.marks, mark{X: float64(s.Bytes), Y: s.TunedUS})
		}
	}
	if len(tuned.marks) < 2 {
		return nil
	}
	c := drawChart(sizes[0].Collective+": time per operation", sizeScale(),
		logScale(10, tickLabel(human.Microseconds)), []dataLine{byDefault, tuned}, nil)
	return []block{
		{Legend: []legendEntry{{Style: 0, Dashed: true, Name: "default"}, {Style: 1, Name: "tuned"}}},
		{Charts: []chart{c}},
	}
}

func tabulateTuned(sizes []result.TunedSize) block {
	advice := map[string]float64{}
	for _, s := range sizes {
		maps.Copy(advice, s.Advice)
	}
	techniques := slices.Sorted(maps.Keys(advice))

	t := newTable(sizes[0].Collective, "size", "tried", "default", "tuned", "speed", "best choice")
	for _, technique := range techniques {
		t.Head = append(t.Head, "with "+technique)
	}
	for _, s := range sizes {
		gain, choice := "", "the defaults"
		if s.Winner != nil && s.TunedUS > 0 {
			gain, choice = formatChange(s.DefaultUS/s.TunedUS-1), formatChoice(*s.Winner)
		}
		row := []string{
			formatSize(s.Bytes), strconv.Itoa(s.Tried), human.Microseconds(s.DefaultUS),
			ifKnown(s.TunedUS, human.Microseconds), gain, choice,
		}
		for _, technique := range techniques {
			row = append(row, ifKnown(s.Advice[technique], human.Microseconds))
		}
		t.add(row...)
	}
	return t.block()
}
