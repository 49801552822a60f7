package hostcheck

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// fakeJob joins goroutines as MPI joins processes, and counts their exchanges. Unlike a real world, it takes only
// linear time and memory to set up, so a test can have tens of thousands of ranks.
type fakeJob struct {
	size, perHost int
	members       []int
	arrivals      chan arrival

	exchanges     atomic.Int64
	gatheredBytes atomic.Int64
}

// arrival is one rank's part in an exchange. The result is sent to it once every rank has arrived.
type arrival struct {
	rank    int
	value   any
	combine func(values []any) any
	result  chan any
}

// onEveryRank runs body on every rank of a new job, and gives what rank 0 returned.
func onEveryRank[T any](t testing.TB, size, perHost int, body func(World) (T, error)) (T, *fakeJob) {
	job := &fakeJob{size: size, perHost: perHost, arrivals: make(chan arrival)}
	for rank := range size {
		job.members = append(job.members, rank)
	}
	go job.serve()
	defer close(job.arrivals)

	var first T
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			value, err := body(fakeWorld{job: job, rank: rank})
			if err != nil {
				t.Errorf("rank %d: %v", rank, err)
			}
			if rank == 0 {
				first = value
			}
		})
	}
	running.Wait()
	return first, job
}

// serve completes each exchange when the last rank arrives.
func (j *fakeJob) serve() {
	var waiting []arrival
	for last := range j.arrivals {
		waiting = append(waiting, last)
		if len(waiting) < j.size {
			continue
		}

		values := make([]any, j.size)
		for _, a := range waiting {
			values[a.rank] = a.value
		}
		result := last.combine(values)
		j.exchanges.Add(1)

		for _, a := range waiting {
			a.result <- result
		}
		waiting = nil
	}
}

// fakeWorld is one rank's view of a fakeJob.
type fakeWorld struct {
	exchange.Team // is nil, so the exchanges that the doctor must not use panic
	job           *fakeJob
	rank          int
}

func (w fakeWorld) Rank() int      { return w.rank }
func (w fakeWorld) Size() int      { return w.job.size }
func (w fakeWorld) Members() []int { return w.job.members }
func (w fakeWorld) LocalRank() int { return w.rank % w.job.perHost }
func (w fakeWorld) LocalSize() int { return w.job.perHost }

func (w fakeWorld) Host(rank int) hosthash.Host {
	return hosthash.Host{Name: fmt.Sprintf("node%d.example", rank/w.job.perHost)}
}

// exchange waits for every rank's value, and gives what combine makes of them.
func (w fakeWorld) exchange(value any, combine func(values []any) any) any {
	result := make(chan any, 1)
	w.job.arrivals <- arrival{rank: w.rank, value: value, combine: combine, result: result}
	return <-result
}

func (w fakeWorld) Broadcast(_ context.Context, root int, data []byte) error {
	sent := w.exchange(data, func(values []any) any { return bytes.Clone(values[root].([]byte)) }).([]byte)
	if len(sent) != len(data) {
		return fmt.Errorf("expected %d bytes, but %d were sent", len(data), len(sent))
	}
	copy(data, sent)
	return nil
}

func (w fakeWorld) Gather(_ context.Context, mine []byte) ([][]byte, error) {
	w.job.gatheredBytes.Add(int64(len(mine)))
	values := w.exchange(mine, func(values []any) any { return values }).([]any)
	if w.rank != 0 {
		return nil, nil
	}

	var parts [][]byte
	for _, part := range values {
		parts = append(parts, part.([]byte))
	}
	return parts, nil
}

func (w fakeWorld) Max(_ context.Context, mine []float64) error {
	largest := func(values []any) any {
		most := slices.Clone(mine)
		for _, theirs := range values {
			for i, value := range theirs.([]float64) {
				most[i] = max(most[i], value)
			}
		}
		return most
	}
	copy(mine, w.exchange(mine, largest).([]float64))
	return nil
}
