// Package jobtrace brings the call traces of a job's processes together, on one clock.
package jobtrace

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/sys/calltrace"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Each process keeps an equal share of the events that one file can sensibly hold, within these limits.
const (
	eventsInJob  = 2 << 20
	mostEvents   = 1 << 19
	fewestEvents = 1000
)

// Trace is the recording of this process and, on rank 0 after Collect, those of all.
type Trace struct {
	recorder *calltrace.Recorder
	launch   bootstrap.Launch

	mutex sync.Mutex
	all   []*calltrace.Recording
}

// Start begins to record. It comes before MPI starts, so that the trace shows that too.
func Start(launch bootstrap.Launch) *Trace {
	share := eventsInJob / max(launch.Size, 1)
	return &Trace{recorder: calltrace.Start(min(max(share, fewestEvents), mostEvents)), launch: launch}
}

func (t *Trace) stop(rank int) *calltrace.Recording {
	own := t.recorder.Stop()
	host, _ := os.Hostname()
	own.Label = fmt.Sprintf("rank %d on %s", rank, host)
	return own
}

// Recordings gives every process's recording by rank. If the job ended before Collect, all but this one's are nil.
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

// Collect stops the recording, and sends it to rank 0. Every process calls it.
func (t *Trace) Collect(j *job.Job) error {
	ctx := context.Background()
	own := t.stop(j.World.Rank())
	var err error
	if own.Offset, err = alignClock(ctx, j.World, calltrace.Now); err != nil {
		return fmt.Errorf("aligning the traces' clocks: %w", err)
	}
	all, err := gather(ctx, j.World, own)
	if err != nil || all == nil {
		return err
	}

	// Viewers drop what comes before time zero, so the earliest clock is moved there.
	var earliest time.Duration
	for _, recording := range all {
		earliest = min(earliest, recording.Offset)
	}
	for _, recording := range all {
		recording.Offset -= earliest
		if recording.Dropped > 0 {
			j.Note("The trace dropped its later events to stay within its memory. Its summary counts them all.")
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.all = all
	return nil
}

// gather gives rank 0 every recording. They travel as gob, since as JSON a million events would be slow and large.
func gather(ctx context.Context, team exchange.Team, own *calltrace.Recording) ([]*calltrace.Recording, error) {
	var packed bytes.Buffer
	if err := gob.NewEncoder(&packed).Encode(own); err != nil {
		return nil, err
	}
	parts, err := exchange.Gather(ctx, team, packed.Bytes())
	if err != nil || parts == nil {
		return nil, err
	}
	all := make([]*calltrace.Recording, len(parts))
	for rank, part := range parts {
		if err := gob.NewDecoder(bytes.NewReader(part)).Decode(&all[rank]); err != nil {
			return nil, err
		}
	}
	return all, nil
}
