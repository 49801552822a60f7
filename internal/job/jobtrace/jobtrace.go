// Package jobtrace brings the traces of a job's processes together, on one clock.
package jobtrace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
)

// The events that each process keeps: its share of what one file can sensibly hold.
const jobEvents, mostEvents, fewestEvents = 2 << 20, 1 << 19, 1000

// Trace is the recording of this process, and on rank 0 at the end those of all.
type Trace struct {
	recorder *calltrace.Recorder
	launch   bootstrap.Launch
	mutex    sync.Mutex
	all      []*calltrace.Recording
}

// Start comes before MPI does.
func Start() *Trace {
	launch := bootstrap.Launched()
	return &Trace{recorder: calltrace.Start(min(max(jobEvents/max(launch.Size, 1), fewestEvents), mostEvents)), launch: launch}
}

func (t *Trace) stop(rank int) *calltrace.Recording {
	own := t.recorder.Stop()
	host, _ := os.Hostname()
	own.Label = fmt.Sprintf("rank %d on %s", rank, host)
	return own
}

// Recordings gives every process's by rank or, if the job ended too early to collect them, only this one's.
func (t *Trace) Recordings() []*calltrace.Recording {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.all == nil {
		t.all = append(make([]*calltrace.Recording, t.launch.Rank), t.stop(t.launch.Rank))
	}
	return t.all
}

// Collected reports whether Recordings has those of every process.
func (t *Trace) Collected() bool {
	all := t.Recordings()
	return len(all) >= t.launch.Size && all[0] != nil
}

// Collect is called by every process.
func (t *Trace) Collect(j *job.Job) error {
	own := t.stop(j.World.Rank())
	for other := 1; other < j.World.Size(); other++ {
		if j.World.Rank() != 0 && j.World.Rank() != other {
			continue
		}
		offset, err := clockOffset(j.World, other)
		if err != nil {
			return fmt.Errorf("aligning the traces' clocks: %w", err)
		}
		if j.Tick(); j.World.Rank() == other {
			own.Offset = offset
		}
	}
	var packed bytes.Buffer
	if err := gob.NewEncoder(&packed).Encode(own); err != nil {
		return err
	}
	parts, err := j.World.Gather(context.Background(), packed.Bytes())
	if err != nil || parts == nil {
		return err
	}
	all := make([]*calltrace.Recording, len(parts))
	var earliest time.Duration
	for rank, part := range parts {
		if err := gob.NewDecoder(bytes.NewReader(part)).Decode(&all[rank]); err != nil {
			return err
		}
		earliest = min(earliest, all[rank].Offset)
	}
	for _, r := range all {
		if r.Offset -= earliest; r.Dropped > 0 { // viewers drop what comes before time zero
			j.Note("The trace dropped its later events to stay within its memory. Its summary counts them all.")
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.all = all
	return nil
}

// clockOffset is how far rank 0's clock is ahead of other's, by the quickest of a few round trips. Only other learns it.
func clockOffset(world *bootstrap.World, other int) (offset time.Duration, err error) {
	const trips, round = 10, -1
	ctx, quickest := context.Background(), time.Duration(math.MaxInt64)
	pair, err := world.Group([]int{0, other}, round)
	for i := 0; i < trips && err == nil; i++ {
		sent := calltrace.Now()
		err = pair.Barrier(ctx) // rank 0 leaves it half way through the other's wait
		back := calltrace.Now()
		theirs := binary.LittleEndian.AppendUint64(nil, uint64(back))
		if err = cmp.Or(err, pair.Broadcast(ctx, 0, theirs)); back-sent < quickest {
			quickest, offset = back-sent, time.Duration(binary.LittleEndian.Uint64(theirs))-(sent+back)/2
		}
	}
	return offset, err
}
