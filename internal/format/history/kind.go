package history

import (
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Kind is what a run was asked to do, as far as its report shows. One that failed early shows less of it.
type Kind struct {
	command, backend string
	ranks            int
	collectives      []string
}

// KindOf gives a run's kind.
func KindOf(report *result.Report) Kind {
	k := Kind{command: report.Command, backend: report.Backend, ranks: len(report.Ranks)}
	for _, row := range report.Results {
		if !slices.Contains(k.collectives, row.Collective) {
			k.collectives = append(k.collectives, row.Collective)
		}
	}
	return k
}

// Covers reports whether a run of this kind does all that an earlier one is known to have done, and so replaces it.
func (k Kind) Covers(earlier Kind) bool {
	isNew := func(collective string) bool { return !slices.Contains(k.collectives, collective) }
	return k.command == earlier.command && k.backend == earlier.backend &&
		(k.ranks == earlier.ranks || earlier.ranks == 0) && !slices.ContainsFunc(earlier.collectives, isNew)
}
