package status

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/inspect/ras"
	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// recordings is what the recorder's files held of the job's processes, at the last two looks.
type recordings struct {
	read func() []*activity.Record

	// earlier and later have the progress of each process by its pid.
	earlier, later map[int]progress
	records        []*activity.Record // of the later look
}

// progress changes whenever a process launches or finishes an operation.
type progress struct{ launched, unfinished int64 }

func progressOf(record *activity.Record) progress {
	p := progress{launched: record.Dropped + int64(len(record.Operations))}
	for _, operation := range record.Operations {
		if operation.State != activity.Completed {
			p.unfinished++
		}
	}
	return p
}

// update reads the files again, and keeps those of the job that a look shows.
func (r *recordings) update(look *ras.Look) {
	r.earlier = r.later
	r.later = map[int]progress{}
	r.records = slices.DeleteFunc(r.read(), func(record *activity.Record) bool { return !look.Includes(record) })
	for _, record := range r.records {
		r.later[record.PID] = progressOf(record)
	}
}

// moved gives the records whose processes got on between the two looks.
func (r *recordings) moved() []*activity.Record {
	var moved []*activity.Record
	for _, record := range r.records {
		if earlier, found := r.earlier[record.PID]; found && earlier != r.later[record.PID] {
			moved = append(moved, record)
		}
	}
	return moved
}

// showAll reports whether both looks have a record of each of the job's processes, with its completions.
func (r *recordings) showAll(processes int) bool {
	for _, record := range r.records {
		if _, found := r.earlier[record.PID]; !found || record.LaunchesOnly {
			return false
		}
	}
	return processes > 0 && len(r.later) == processes && len(r.records) == processes
}

// readLocal reads the recordings of the processes that run on this host. Most jobs have none, and RAS's verdict
// stands without them, so a folder or a file that cannot be read is passed over.
func readLocal() []*activity.Record {
	folder := cmp.Or(os.Getenv(recording.FolderVariable), recording.DefaultFolder())
	entries, _ := os.ReadDir(folder)
	host, _ := os.Hostname()

	var records []*activity.Record
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		record, err := recording.Read(filepath.Join(folder, entry.Name()))
		if err == nil && record.Host == host && record.Life == activity.Running {
			records = append(records, record)
		}
	}
	return records
}
