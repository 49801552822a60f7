package comparison

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

type caseID struct {
	series string
	bytes  int64
}

// measured is all that one file says of one case.
type measured struct {
	caseID
	repeats    []float64 // times, one for each cycle or run
	iterations []float64 // times within those, where they were taken
	busBW      float64
}

// cases lists what a file measured. A collective that it does not name is taken to be the other file's only one.
func cases(file, other runfile.File) []measured {
	var rows []result.Row
	name, only := onlyCollective(other)
	apart := mixesJobSizes(file) || mixesJobSizes(other)
	for _, run := range file.Runs {
		for _, row := range rowsOf(run) {
			if only && row.Collective == nccltests.UnknownCollective {
				row.Collective = name
			}
			if apart {
				row.Collective = human.Count(len(run.Ranks), "rank") + ": " + row.Collective
			}
			rows = append(rows, row)
		}
	}
	var all []measured
	for _, curve := range result.Curves(rows) {
		for _, point := range curve.Points {
			m := measured{caseID: caseID{curve.String(), point.Bytes}, busBW: point.Typical().BusBW}
			for _, row := range point.Rows {
				m.repeats, m.iterations = append(m.repeats, row.TimeUS), append(m.iterations, row.SamplesUS...)
			}
			all = append(all, m)
		}
	}
	return all
}

// rowsOf gives a run's rows, and more for the stages of a check and the cases of a soak. Rows that moved no data are left out.
func rowsOf(run *result.Report) []result.Row {
	rows := slices.Clone(run.Results)
	for i := range rows {
		if run.Settings != nil && run.Settings.Skip > 0 && run.Settings.Skip < len(rows[i].SamplesUS) {
			rows[i].SamplesUS = rows[i].SamplesUS[run.Settings.Skip:]
		}
		rows[i].SamplesUS = slices.DeleteFunc(slices.Clone(rows[i].SamplesUS), func(us float64) bool { return us <= 0 })
	}
	if check := run.Check; check != nil {
		for _, stage := range check.Stages {
			if stage.Median > 0 {
				rows = append(rows, result.Row{Collective: "check: " + stage.Title(), Root: result.NoRoot, Bytes: check.Bytes,
					TimeUS: float64(check.Bytes) / stage.Median / 1e3, BusBW: stage.Median})
			}
		}
	}
	if run.Soak != nil {
		for _, c := range run.Soak.Cases {
			rows = append(rows, result.Row{Collective: "soak: " + c.Collective, Root: result.NoRoot, Bytes: c.Bytes, TimeUS: c.P50US})
		}
	}
	return slices.DeleteFunc(rows, func(row result.Row) bool { return row.Bytes <= 0 || row.TimeUS <= 0 })
}

// mixesJobSizes reports whether a file has runs that cannot be repeats of each other, such as those of a scaling study.
func mixesJobSizes(file runfile.File) bool {
	measured := slices.DeleteFunc(slices.Clone(file.Runs), func(run *result.Report) bool { return len(run.Results) == 0 })
	return slices.ContainsFunc(measured, func(run *result.Report) bool { return len(run.Ranks) != len(measured[0].Ranks) })
}

func onlyCollective(file runfile.File) (name string, only bool) {
	for _, row := range file.Rows() {
		if name != "" && name != row.Collective {
			return "", false
		}
		name = row.Collective
	}
	return name, name != ""
}

func outline(all []measured) string {
	if len(all) == 0 {
		return "no results"
	}
	return fmt.Sprintf("%s, starting with %s at %s", human.Count(len(all), "case"), all[0].series, human.Bytes(all[0].bytes))
}
