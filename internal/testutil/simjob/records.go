package simjob

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// pollInterval is how often PyTorch's watchdog looks for operations that have finished.
const pollInterval = 100 * time.Millisecond

// clock turns true times into those of a host or a GPU.
type clock struct {
	offset int64
	rate   float64
}

func (c clock) read(t int64) int64 { return c.offset + int64(c.rate*float64(t)) }

// hostClock is up to five minutes off, and gains or loses up to 100 parts in a million.
func (j *job) hostClock(rank int) clock {
	const someDay = 1_750_000_000 * int64(time.Second)
	host := j.Layout.host(rank)
	return clock{offset: someDay + j.upTo(10*time.Minute, forOffset, host, 0), rate: j.around(1e-4, forDrift, host, 0)}
}

func (j *job) gpuClock(rank int) clock {
	return clock{offset: j.upTo(1000*time.Hour, forGPUOffset, rank, 0), rate: j.around(5e-5, forGPUDrift, rank, 0)}
}

// groupName is a number for the flight recorder, and a hash for ours.
func (j *job) groupName(rank int, a axis) string {
	number := j.Layout.first(rank, a)*int(axes) + int(a)
	if j.Source == activity.FlightRecorder {
		return strconv.Itoa(number)
	}
	return fmt.Sprintf("%016x", scramble(scramble(j.Seed)+uint64(number)))
}

func (r *run) records() (records []*activity.Record, missing []int) {
	members := map[string][]int{}
	for id := range r.ranks {
		if r.isMissing(id) {
			missing = append(missing, id)
			continue
		}
		records = append(records, r.record(&r.ranks[id], members))
	}
	return records, missing
}

func (r *run) isMissing(id int) bool {
	if id == r.culprit && r.Fault != Healthy {
		return r.CulpritMissing || r.Source == activity.FlightRecorder && r.fault.killedAt != never
	}
	return r.uniform(forLoss, id, 0) < r.Missing
}

// reading gives the true time up to which a rank's record goes, and how its process then was.
func (r *run) reading(k *rank) (int64, activity.Life) {
	if k.diesAt != never {
		return k.diesAt, activity.Died
	}
	spread := 200 * time.Millisecond
	if r.Source == activity.FlightRecorder && r.Ending != Cancelled {
		spread = time.Second
	}
	delay := r.upTo(spread, forReading, k.id, 0)
	switch {
	case r.Fault.stopsJob() && r.Ending == Cancelled:
		return r.lastEvent + int64(Timeout) + delay, activity.Died
	case r.Fault.stopsJob():
		return r.lastEvent + int64(Timeout) + delay, activity.Running
	case r.Ending == Snapshot:
		return r.fault.readAt + delay, activity.Running
	}
	return r.lastEvent + delay, activity.Exited
}

// record turns a rank's operations, in place, into what its source would show. members caches those of each group.
func (r *run) record(k *rank, members map[string][]int) *activity.Record {
	seen, life := r.reading(k)
	host := r.hostClock(k.id)
	record := &activity.Record{
		Source:    r.Source,
		Path:      "rank_" + strconv.Itoa(k.id),
		Rank:      k.id,
		WorldSize: len(r.ranks),
		Seen:      host.read(seen),
	}
	if r.Source == activity.Recorder {
		record.Job = "simulated"
		record.Host = r.Layout.hostName(k.id)
		record.PID = 1000 + k.id%r.Layout.RanksPerHost
		record.Life = life
		record.Began = host.read(0)
		record.LaunchesOnly = r.LaunchesOnly
	}
	groupOf := r.addGroups(record, members)

	operations := k.operations
	for len(operations) > 0 && operations[len(operations)-1].Queued > seen {
		operations = operations[:len(operations)-1]
	}
	for i := range operations {
		op := &operations[i]
		op.Group = groupOf[op.Group]
		if !op.IsPointToPoint() {
			record.Groups[op.Group].Launched++
		}
	}
	if r.Ring > 0 && len(operations) > r.Ring {
		record.Dropped = int64(len(operations) - r.Ring)
		operations = slices.Clone(operations[record.Dropped:])
	}
	k.operations = nil
	record.Operations = operations
	r.observe(record, seen)
	return record
}

// addGroups gives the record its groups of more than one rank, and returns the index of each axis among them.
func (r *run) addGroups(record *activity.Record, members map[string][]int) (groupOf [axes]int32) {
	for a := range axes {
		size, _ := r.Layout.shape(a)
		if size == 1 {
			continue
		}
		group := activity.Group{
			Name:   r.groupName(record.Rank, a),
			Size:   size,
			Place:  r.Layout.place(record.Rank, a),
			Closed: record.Life == activity.Exited,
		}
		if r.Source == activity.FlightRecorder {
			if members[group.Name] == nil {
				members[group.Name] = r.Layout.members(record.Rank, a)
			}
			group.Members = members[group.Name]
			group.Description = axisNames[a]
		}
		groupOf[a] = int32(len(record.Groups))
		record.Groups = append(record.Groups, group)
	}
	return groupOf
}

// observe replaces the operations' true times with the states and times that the source had seen.
func (r *run) observe(record *activity.Record, seen int64) {
	host, gpu := r.hostClock(record.Rank), r.gpuClock(record.Rank)
	firstPoll := r.upTo(pollInterval, forPolling, record.Rank, 0)
	for i := range record.Operations {
		op := &record.Operations[i]
		started, finished := op.GPUStart, op.Finished
		if r.Trees && r.Source == activity.Recorder && op.Name == activity.AllReduce {
			op.EndsEarly = true
			if started != never && !r.isRoot(record, op) {
				finished = min(finished, started+int64(3*time.Microsecond)+op.Bytes/hostBandwidth)
			}
		}
		op.Queued = host.read(op.Queued)
		op.GPUStart = 0
		op.Finished = 0
		switch {
		case r.Source == activity.FlightRecorder:
			if finished <= seen {
				polls := (finished-firstPoll)/int64(pollInterval) + 1
				op.State = activity.Completed
				op.Finished = host.read(min(firstPoll+polls*int64(pollInterval), seen))
				if r.Timing {
					op.Duration = time.Duration(gpu.read(finished) - gpu.read(started))
				}
			}
			if record.Dropped > 0 && op.IsPointToPoint() {
				op.Sequence = 0
			}
		case r.LaunchesOnly:
		case finished <= seen:
			op.State = activity.Completed
			op.GPUStart = gpu.read(started)
			op.Duration = time.Duration(gpu.read(finished) - op.GPUStart)
			op.Finished = host.read(finished)
		case started <= seen:
			op.State = activity.Started
			op.GPUStart = gpu.read(started)
		}
	}
}

// isRoot reports whether the rank is the first of an operation's group, and that spans hosts.
func (r *run) isRoot(record *activity.Record, op *activity.Operation) bool {
	for a := range axes {
		if size, stride := r.Layout.shape(a); size > 1 && r.groupName(record.Rank, a) == record.Groups[op.Group].Name {
			last := record.Rank + (size-1)*stride
			return r.Layout.place(record.Rank, a) == 0 && r.Layout.host(last) != r.Layout.host(record.Rank)
		}
	}
	return false
}
