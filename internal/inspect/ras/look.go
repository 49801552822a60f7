package ras

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// The formats of a report.
const (
	formatJSON = "json"
	formatText = "text"
)

// errCutOff says that a report is not whole. Like the parsers' other errors, it completes "the reply of RAS at ...".
var errCutOff = errors.New("is cut off: the job may have ended just then; ask again")

// Look is a job at one moment.
type Look struct {
	result.RAS
	// progress has a number for each communicator whose counts the report gave. It grows whenever one of the
	// communicator's ranks launches a collective.
	progress map[string]uint64
	// still says of each communicator whether its progress is that of the look before. Judge sets it.
	still map[string]bool
	lags  map[lagKey]*lag

	// Only a report in JSON gives these.
	comms  []jsonComm
	roster roster
}

// newLook gives an empty look. Its lists are not nil, so that JSON shows them as [].
func newLook(format string) *Look {
	return &Look{
		RAS: result.RAS{
			Format:   format,
			Groups:   []result.RASGroup{},
			Problems: []result.RASProblem{},
			Movement: result.Unknown,
			Basis:    result.ByCounts,
		},
		progress: map[string]uint64{},
		still:    map[string]bool{},
		lags:     map[lagKey]*lag{},
	}
}

// addProblem records a problem of a communicator or, if that is "", of the job.
func (l *Look) addProblem(communicator string, problem result.RASProblem) {
	problem.Communicator = communicator
	if problem.Who == nil {
		problem.Who = []result.RASRank{}
	}
	l.Problems = append(l.Problems, problem)
}

// distinct sorts items in place, and drops the repeats.
func distinct[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
