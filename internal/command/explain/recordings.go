package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// process tells one recorded process from all others.
type process struct {
	host  string
	pid   int
	began int64
}

func processOf(r *activity.Record) process { return process{host: r.Host, pid: r.PID, began: r.Began} }

func isRunning(r *activity.Record) bool { return r.Life == activity.Running }

func lastSeen(records []*activity.Record) (seen int64) {
	for _, r := range records {
		seen = max(seen, r.Seen)
	}
	return seen
}

// chooseRecordings gives those of the job whose id begins with wanted: one that still runs, or else the latest.
func chooseRecordings(
	records []*activity.Record, wanted string,
) (chosen []*activity.Record, notes []string, err error) {
	jobs := splitIntoJobs(records)
	slices.SortStableFunc(jobs, func(a, b []*activity.Record) int {
		runs := func(job []*activity.Record) int { return min(slices.IndexFunc(job, isRunning), 0) }
		return cmp.Or(cmp.Compare(runs(b), runs(a)), cmp.Compare(lastSeen(b), lastSeen(a)))
	})
	var ids []string
	for _, job := range jobs {
		ids = append(ids, cmp.Or(job[0].Job, "one with no id"))
	}

	index := slices.IndexFunc(jobs, func(job []*activity.Record) bool { return job[0].Job == wanted && wanted != "" })
	if index < 0 {
		beginsSo := func(job []*activity.Record) bool { return strings.HasPrefix(job[0].Job, wanted) }
		index = slices.IndexFunc(jobs, beginsSo)
	}
	switch {
	case index < 0 && wanted != "":
		return nil, nil, fmt.Errorf("no recorded job's id begins with %q; the recordings are of: %s",
			wanted, cmp.Or(human.List(ids), "none"))
	case index < 0:
		return nil, nil, nil
	case len(jobs) > 1:
		notes = append(notes, fmt.Sprintf("The recordings are of %d jobs. This is %s; --job chooses among: %s.",
			len(jobs), ids[index], human.List(slices.Delete(slices.Clone(ids), index, index+1))))
	}

	chosen, rankNotes := numberRanks(jobs[index])
	return chosen, append(notes, rankNotes...), nil
}

// splitIntoJobs puts together the processes that share a communicator, whose hash is new in every run. Of several
// copies of a process's file, it keeps the latest.
func splitIntoJobs(records []*activity.Record) [][]*activity.Record {
	var distinct []*activity.Record
	for _, copies := range grouping.By(records, processOf) {
		distinct = append(distinct, slices.MaxFunc(copies, func(a, b *activity.Record) int {
			return cmp.Compare(a.Seen, b.Seen)
		}))
	}

	sets := unionFind{}
	firstWith := map[string]*activity.Record{}
	for _, r := range distinct {
		for _, g := range r.Groups {
			firstWith[g.Name] = cmp.Or(firstWith[g.Name], r)
			sets[sets.find(r)] = sets.find(firstWith[g.Name])
		}
	}
	return joinParts(grouping.By(distinct, sets.find))
}

// unionFind has the parent of each record in a forest. A root is its own parent, or has none.
type unionFind map[*activity.Record]*activity.Record

func (u unionFind) find(r *activity.Record) *activity.Record {
	for u[r] != nil && u[r] != r {
		u[r] = cmp.Or(u[u[r]], u[r])
		r = u[r]
	}
	return r
}

// joinParts joins the parts of a job that has no communicator of all its ranks. They have its id, and no rank twice.
func joinParts(parts [][]*activity.Record) (jobs [][]*activity.Record) {
	for _, ofID := range grouping.By(parts, func(part []*activity.Record) string { return part[0].Job }) {
		whole := slices.Concat(ofID...)
		if whole[0].Job != "" && activity.HaveDistinctRanks(whole) {
			jobs = append(jobs, whole)
		} else {
			jobs = append(jobs, ofID...)
		}
	}
	return jobs
}

// numberRanks gives copies of the records with ranks of its own making, unless the launcher's are distinct.
// They are not where one task starts several processes.
func numberRanks(records []*activity.Record) (numbered []*activity.Record, notes []string) {
	if activity.HaveDistinctRanks(records) {
		return records, nil
	}
	var largest activity.Group
	for _, r := range records {
		for _, g := range r.Groups {
			if g.Size > largest.Size {
				largest = g
			}
		}
	}

	outside := largest.Size
	for _, r := range records {
		renamed := *r
		renamed.WorldSize = 0
		isLargest := func(g activity.Group) bool { return g.Name == largest.Name }
		if i := slices.IndexFunc(r.Groups, isLargest); i >= 0 {
			renamed.Rank = r.Groups[i].Place
		} else {
			renamed.Rank = outside
			outside++
		}
		numbered = append(numbered, &renamed)
	}
	return numbered, []string{
		"No launcher gave these processes their ranks, so each is numbered by its place in the largest communicator.",
	}
}
