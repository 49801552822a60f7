// Package bootstrap joins the processes of an MPI job: it finds each one's rank and host,
// and carries small messages between them. Every function may be called from any goroutine.
//
// Build with -tags mpi. Without the tag a program is a world of one process, and refuses to be one of several.
package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// World is all the processes of the job. Every rank must make the same exchanges in the same order.
// Once a context has ended an exchange, only RollCall, Group and Abort still work.
type World struct {
	rank, size           int
	localRank, localSize int
	hosts                []hosthash.Host

	exchanging sync.Mutex
	abandoned  atomic.Bool
	closed     atomic.Bool
	finalize   chan chan struct{}
	roll       roll
}

var (
	started atomic.Bool

	errClosed    = errors.New("the world is closed")
	errAbandoned = errors.New("an earlier exchange was cancelled, so the ranks are out of step: call Abort")
)

// Init starts MPI and learns where every rank runs. A process can do so once.
// If ctx ends first, MPI is left half started and the process should exit.
func Init(ctx context.Context) (*World, error) {
	if started.Swap(true) {
		return nil, errors.New("bootstrap.Init was already called: MPI starts once in a process")
	}
	launch := Launched()
	if err := launch.checkBeforeInit(); err != nil {
		return nil, err
	}
	if _, set := os.LookupEnv(isolated); !set && launch.Size == 0 {
		_ = os.Setenv(isolated, "1") // the name is valid
	}
	w := &World{finalize: make(chan chan struct{})}
	ready := make(chan error, 1)
	go w.ownMPI(launch, ready)
	select {
	case err := <-ready:
		if err != nil {
			return nil, err
		}
	case <-ctx.Done():
		return nil, fmt.Errorf("starting MPI: %w", context.Cause(ctx))
	}
	if err := w.findHosts(ctx); err != nil {
		return nil, fmt.Errorf("exchanging hostnames: %w", err)
	}
	return w, nil
}

// isolated keeps Open MPI 4 from starting a daemon, which needs ssh, for a process with no launcher.
const isolated = "OMPI_MCA_ess_singleton_isolated"

// ownMPI holds the one thread on which MPI must both start and finish.
func (w *World) ownMPI(launch Launch, ready chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := mpi.Init()
	if err == nil {
		w.rank, w.size = mpi.Rank(), mpi.Size()
		if err = launch.checkWorld(w.size); err != nil {
			mpi.Finalize()
		}
	}
	ready <- err
	if err != nil {
		return
	}
	done := <-w.finalize
	mpi.Finalize()
	close(done)
}

// findHosts exchanges whole identities, not just their hashes, because different hosts can have the same hash.
func (w *World) findHosts(ctx context.Context) error {
	local, localErr := hosthash.Local()
	mine, _ := json.Marshal(local) // two strings
	all, err := w.AllGather(ctx, mine)
	if err := errors.Join(localErr, err); err != nil {
		return err
	}
	w.hosts = make([]hosthash.Host, w.size)
	for rank, text := range all {
		if err := json.Unmarshal(text, &w.hosts[rank]); err != nil {
			return fmt.Errorf("rank %d runs another program: %w", rank, err)
		}
	}
	w.localRank, w.localSize = hosthash.LocalRank(w.hosts, w.rank)
	return nil
}

// Rank is this process's number, from 0.
func (w *World) Rank() int { return w.rank }

// Size is the number of processes.
func (w *World) Size() int { return w.size }

// LocalRank is the number of lower ranks on this host.
func (w *World) LocalRank() int { return w.localRank }

// LocalSize is the number of ranks on this host.
func (w *World) LocalSize() int { return w.localSize }

// Host says where a rank runs.
func (w *World) Host(rank int) hosthash.Host { return w.hosts[rank] }

// Members lists every rank, as Group.Members does for a group.
func (w *World) Members() []int {
	members := make([]int, w.size)
	for rank := range members {
		members[rank] = rank
	}
	return members
}

// Close ends MPI, and waits for every rank to do so. Closing twice is harmless.
func (w *World) Close() error {
	if w.abandoned.Load() {
		return errAbandoned
	}
	w.exchanging.Lock()
	defer w.exchanging.Unlock()
	if w.closed.Swap(true) {
		return nil
	}
	w.roll.stop()
	done := make(chan struct{})
	w.finalize <- done
	<-done
	return nil
}

// Abort ends every rank of the job, and has the launcher exit with code. It does not return.
func (w *World) Abort(code int) {
	if w.size > 1 && !w.closed.Load() {
		mpi.Abort(code)
	}
	os.Exit(code)
}

// Library names the MPI library that the program is linked with. It is empty in a build without MPI.
func Library() string { return mpi.Library() }
