package joblog

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// selection is the run that is judged.
type selection struct {
	// files has its events in each file. They are copies, which the judge may change.
	files     [][]*event
	restarted bool
	notes     []string
}

// selectRun takes the last run, unless that shows nothing and an earlier one failed.
func selectRun(logs []*Log) selection {
	var s selection
	var runs [][][]event
	for _, log := range s.keepLatestJob(logs) {
		runs = append(runs, filesIn(log)...)
	}

	chosen := make([]int, len(runs))
	aligned := true
	for i := range runs {
		chosen[i] = lastEventful(runs[i])
		aligned = aligned && len(runs[i]) == len(runs[0])
	}

	// Files with as many runs each are taken to have the same ones.
	latest := unknown
	for _, at := range chosen {
		latest = max(latest, at)
	}
	noted := false
	for i, at := range chosen {
		if aligned {
			at = latest
		}
		if at == unknown {
			at = len(runs[i]) - 1
		}
		s.files = append(s.files, copyOf(runs[i][at]))
		s.restarted = s.restarted || at < len(runs[i])-1
		if len(runs[i]) > 1 && !noted {
			s.notes = append(s.notes, describeRun(runs[i], at))
			noted = true
		}
	}
	return s
}

// filesIn gives the runs of each file that a log was put together from. kubectl prints one pod after another, and so
// does cat with hosts' files. The order of two such parts says nothing of time.
func filesIn(log *Log) [][][]event {
	podOf := func(e event) string {
		if e.label.isPod {
			return e.label.name
		}
		return ""
	}
	var files [][][]event
	for _, events := range grouping.By(log.events, podOf) {
		runs := runsOf(events)
		if !areOfDifferentHosts(runs) {
			files = append(files, runs)
			continue
		}
		for _, run := range runs {
			files = append(files, [][]event{run})
		}
	}
	return files
}

// areOfDifferentHosts reports whether what looks like several runs has each rank and host in only one, and no word from
// a launcher of the whole job.
func areOfDifferentHosts(runs [][]event) bool {
	var runOfHost agreed[string, int]
	var runOfRank agreed[int, int]
	largest := 0
	for _, run := range runs {
		for _, e := range run {
			if e.kind == joined {
				largest = max(largest, e.number)
			}
		}
	}
	for i, run := range runs {
		named := false
		for _, e := range run {
			if e.reporter == byTasks || e.kind == cancelled {
				return false
			}
			if e.kind == joined && e.number == largest {
				e.rank = e.place
			}
			if e.rank != unknown {
				runOfRank.add(e.rank, i)
			}
			if e.host != "" {
				runOfHost.add(e.host, i)
				named = true
			}
		}
		if !named {
			return false
		}
	}
	return len(runOfHost.disputed) == 0 && len(runOfRank.disputed) == 0
}

// keepLatestJob leaves out the files of earlier SLURM jobs, which often lie in the same folder.
func (s *selection) keepLatestJob(logs []*Log) []*Log {
	latest := 0
	for _, log := range logs {
		latest = max(latest, log.slurmJob)
	}
	var kept []*Log
	var others []string
	for _, log := range logs {
		if log.slurmJob == 0 || log.slurmJob == latest {
			kept = append(kept, log)
		} else {
			others = append(others, human.Line(log.path))
		}
	}
	if others != nil {
		s.notes = append(s.notes, fmt.Sprintf("The logs are of several SLURM jobs. Job %d was judged, and not %s.",
			latest, human.List(others)))
	}
	return kept
}

// lastEventful gives the last run if it was cancelled, or else the last that failed, or unknown.
func lastEventful(runs [][]event) int {
	for at, run := range slices.Backward(runs) {
		events := copyOf(run)
		if outside := firstFromOutside(events); outside != nil {
			if at == len(runs)-1 {
				return at
			}
		} else if slices.ContainsFunc(events, (*event).failed) {
			return at
		}
	}
	return unknown
}

func copyOf(events []event) []*event {
	events = slices.Clone(events)
	pointers := make([]*event, len(events))
	for i := range events {
		pointers[i] = &events[i]
	}
	return pointers
}

func describeRun(runs [][]event, at int) string {
	which := "The last was judged"
	if at < len(runs)-1 {
		which = fmt.Sprintf("The last shows no failure, so run %d was judged", at+1)
	}
	first := runs[at][0]
	return fmt.Sprintf("%s holds %d runs. %s, from line %d.", human.Line(first.log.path), len(runs), which, first.line)
}
