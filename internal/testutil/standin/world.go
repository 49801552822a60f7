package standin

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// World is one member's view of a job whose processes are goroutines. It serves as a gpu.World, a collectives.World
// and a backend.Team, with no MPI.
type World struct {
	job     *job
	self    int
	members []int
}

// job holds a queue of messages for each pair of members of each team.
type job struct{ queues sync.Map }

// Processes calls process on a goroutine for each rank of a new job, and returns when all have returned.
func Processes(size int, process func(world *World)) {
	shared := new(job)
	var members []int
	for rank := range size {
		members = append(members, rank)
	}
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() { process(&World{job: shared, self: rank, members: members}) })
	}
	running.Wait()
}

// Team returns the world of some of the job's processes, this one among them.
func (w *World) Team(members ...int) *World {
	return &World{job: w.job, self: w.self, members: members}
}

// Rank returns this process's place among Members.
func (w *World) Rank() int { return slices.Index(w.members, w.self) }

// Size returns the number of Members.
func (w *World) Size() int { return len(w.members) }

// Members returns the rank in the whole job of each process.
func (w *World) Members() []int { return w.members }

// AllGather returns every member's data, in order.
func (w *World) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	for _, member := range w.members {
		w.queue(w.self, member) <- slices.Clone(mine)
	}
	var all [][]byte
	for _, member := range w.members {
		select {
		case data := <-w.queue(member, w.self):
			all = append(all, data)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return all, nil
}

// Broadcast replaces data with root's.
func (w *World) Broadcast(ctx context.Context, root int, data []byte) error {
	all, err := w.AllGather(ctx, data)
	if err != nil {
		return err
	}
	copy(data, all[root])
	return nil
}

// queue has room for two messages, since a member can be at most one exchange ahead of another.
func (w *World) queue(from, to int) chan []byte {
	queue, _ := w.job.queues.LoadOrStore(fmt.Sprint(w.members, from, to), make(chan []byte, 2))
	return queue.(chan []byte)
}
