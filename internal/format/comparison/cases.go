package comparison

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// caseID is what two files must agree in for their measurements to be compared. Its series has no group.
type caseID struct {
	series string
	bytes  int64
}

// measuredCase is all that one file says of one case in one group.
type measuredCase struct {
	caseID
	group int
	// name is that of the series, with the group.
	name string
	// position is its index among the file's cases.
	position int
	place    place
	// isPooled says that some repeats were measured elsewhere than at place.
	isPooled   bool
	repeats    []float64 // times in microseconds, one for each cycle or run
	iterations []float64 // times of the single iterations within those, where they were measured
	busBW      float64
}

// casesOf lists what a file measured, under names that can be matched with those of the other file.
// If either file mixes jobs of different sizes, each name includes the number of ranks, to keep them apart.
func casesOf(file, other runfile.File) []measuredCase {
	nameRanks := mixesJobSizes(file) || mixesJobSizes(other)

	type point struct {
		series result.Series
		bytes  int64
	}
	var rows []result.Row
	places, isPooled := map[point]place{}, map[point]bool{}
	for _, run := range file.Runs {
		placeOf := placesOf(run)
		for _, row := range comparableRows(run) {
			if nameRanks {
				row.Collective = human.Count(len(run.Ranks), "rank") + ": " + row.Collective
			}
			rows = append(rows, row)

			at := point{row.Series(), row.Bytes}
			if first, seen := places[at]; !seen {
				places[at] = placeOf(row)
			} else if first != placeOf(row) {
				isPooled[at] = true
			}
		}
	}

	var cases []measuredCase
	for _, curve := range result.Curves(rows) {
		ungrouped := curve.Series
		ungrouped.Group = 0
		name, series := curve.String(), ungrouped.String()
		for _, p := range curve.Points {
			c := measuredCase{
				caseID:   caseID{series: series, bytes: p.Bytes},
				group:    curve.Group,
				name:     name,
				position: len(cases),
				place:    places[point{curve.Series, p.Bytes}],
				isPooled: isPooled[point{curve.Series, p.Bytes}],
				busBW:    p.Typical().BusBW,
			}
			for _, row := range p.Rows {
				c.repeats = append(c.repeats, row.TimeUS)
				c.iterations = append(c.iterations, row.SamplesUS...)
			}
			cases = append(cases, c)
		}
	}
	return cases
}

// comparableRows returns a run's rows, and a row for each stage of a check and each case of a soak.
// It leaves out rows that moved no data or have no time.
func comparableRows(run *result.Report) []result.Row {
	var rows []result.Row
	for _, row := range run.Results {
		row.SamplesUS = usableSamples(row.SamplesUS, run.Settings)
		rows = append(rows, row)
	}
	if run.Check != nil {
		rows = append(rows, checkRows(run.Check)...)
	}
	if run.Soak != nil {
		rows = append(rows, soakRows(run.Soak)...)
	}
	return slices.DeleteFunc(rows, func(row result.Row) bool { return row.Bytes <= 0 || row.TimeUS <= 0 })
}

// usableSamples returns a copy of samples without those that -K skips, and those that have no logarithm.
func usableSamples(samples []float64, settings *result.Settings) []float64 {
	if settings != nil && settings.Skip > 0 && settings.Skip < len(samples) {
		samples = samples[settings.Skip:]
	}
	return slices.DeleteFunc(slices.Clone(samples), func(us float64) bool { return us <= 0 })
}

func checkRows(check *result.Check) []result.Row {
	var rows []result.Row
	for _, stage := range check.Stages {
		// How a GPU divides itself between the load and the collective varies too much to compare.
		if stage.Median > 0 && stage.Name != result.StageLoaded {
			bytes := cmp.Or(stage.Bytes, check.Bytes)
			rows = append(rows, result.Row{
				Collective: "check: " + stage.Title(),
				Root:       result.NoRoot,
				Bytes:      bytes,
				TimeUS:     float64(bytes) / stage.Median / 1e3,
				BusBW:      stage.Median,
			})
		}
	}
	return rows
}

func soakRows(soak *result.Soak) []result.Row {
	var rows []result.Row
	for _, c := range soak.Cases {
		row := result.Row{Collective: "soak: " + c.Collective, Root: result.NoRoot, Bytes: c.Bytes, TimeUS: c.P50US}
		rows = append(rows, row)
	}
	return rows
}

// mixesJobSizes reports whether a file's runs differ in their number of ranks, as those of a scaling study do.
// Such runs are not repeats of each other.
func mixesJobSizes(file runfile.File) bool {
	sizes := map[int]bool{}
	for _, run := range file.Runs {
		if len(run.Results) > 0 {
			sizes[len(run.Ranks)] = true
		}
	}
	return len(sizes) > 1
}

// describeCases says enough of a file's cases to show why they match none of another's.
func describeCases(cases []measuredCase) string {
	if len(cases) == 0 {
		return "no results"
	}
	count, first := human.Count(len(cases), "case"), cases[0]
	return fmt.Sprintf("%s, starting with %s at %s", count, first.name, human.Bytes(first.bytes))
}
