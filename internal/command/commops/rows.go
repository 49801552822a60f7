package commops

import (
	"cmp"
	"context"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// record adds the ranks' times to the report, if the step is a timed one. Every process gets the rows, since any may
// have to conclude the job.
func (r *runner) record(s step, us float64) error {
	if !s.times(s.operation) || r.hadWrongData {
		return nil
	}
	ctx := context.Background()
	usByRank, err := exchange.Gather(ctx, r.Job.World, us)
	if err != nil {
		return err
	}
	var sample result.CommOpSample
	if r.Job.IsLeader() {
		sample = result.NewCommOpSample(usByRank[:s.callers()])
	}
	sample, err = exchange.Broadcast(ctx, r.Job.World, 0, sample)
	if err != nil {
		return err
	}

	r.rows = withSample(r.rows, s, sample, r.Ranks)
	section := &result.CommOps{Repeats: r.repeats, Rows: r.rows}
	r.Job.Record(func(report *result.Report) { report.CommOps = section })
	return nil
}

// callers is the number of ranks that make the step's call. The one that a shrink leaves out does not.
func (s step) callers() int {
	if s.operation == Shrink {
		return s.ranks - 1
	}
	return s.ranks
}

// withSample adds a sample to the step's row. It changes a copy of rows, which a snapshot of the report may share.
func withSample(rows []result.CommOpRow, s step, sample result.CommOpSample, ranks []result.Rank) []result.CommOpRow {
	rows = slices.Clone(rows)
	row := result.CommOpRow{Operation: s.operation.String(), Ranks: s.ranks, First: s.first}
	at, found := slices.BinarySearchFunc(rows, row, compareRows)
	if !found {
		rows = slices.Insert(rows, at, row)
	}
	rows[at] = rows[at].With(sample, ranks)
	return rows
}

// compareRows puts the first communicator's rows first, and orders the rest by operation and then by size.
func compareRows(a, b result.CommOpRow) int {
	place := func(row result.CommOpRow) int {
		index := slices.Index(Operations(), Operation(row.Operation))
		if row.First {
			return index - len(Operations())
		}
		return index
	}
	return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.Ranks, b.Ranks))
}
