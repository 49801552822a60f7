package worker

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/measure"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// graceToGiveUp is how long work may take to return after its own deadline, or to close after a failure.
const graceToGiveUp = 5 * time.Second

// Supervisor has a worker carry out orders, and always replies, whatever becomes of the worker.
type Supervisor struct {
	job  *job.Job
	plan plan.Plan

	// mutex is held for the whole of an order, and guards the fields below.
	mutex sync.Mutex
	// executor is nil until an order needs one.
	executor executor
	// setUp holds the orders that a new worker must repeat before it can run a trial.
	setUp []Order
}

// executor is a worker, in this process or in a child.
type executor interface {
	// watcher passes the worker's progress on to the job.
	watcher() measure.Watcher
	// do fails if the worker has died. It may never return.
	do(ctx context.Context, order Order, watcher measure.Watcher) (Reply, error)
	// end stops the worker, as far as that can be done.
	end()
}

// NewSupervisor starts nothing.
func NewSupervisor(j *job.Job, p plan.Plan) *Supervisor { return &Supervisor{job: j, plan: p} }

// Do carries out an order. After a failed trial it replaces the worker, since an error can leave a GPU's context
// unusable.
func (s *Supervisor) Do(ctx context.Context, order Order) Reply {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if order.Step == Start {
		s.discardWorker(ctx)
		s.setUp = nil
		return Reply{PID: os.Getpid(), Addresses: s.job.Addresses()}
	}
	if order.Step == Close && s.executor == nil {
		return Reply{}
	}

	reply := s.watch(ctx, order)
	switch {
	case order.Step == Open || order.Step == Allocate:
		s.setUp = append(s.setUp, order)
	case order.Step == Close:
		s.endWorker()
	case order.Step == RunTrial && reply.Failure != nil:
		if failure := s.replaceWorker(ctx); failure != nil && reply.Failure.Cause != Crashed {
			failure.Cause = Unusable
			failure.Message += ", after: " + reply.Failure.Message
			reply.Failure = failure
		}
	}
	return reply
}

// End ends the worker, if no order has closed it.
func (s *Supervisor) End() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.endWorker()
}

func (s *Supervisor) replaceWorker(ctx context.Context) *Failure {
	s.discardWorker(ctx)
	for _, order := range s.setUp {
		if reply := s.watch(ctx, order); reply.Failure != nil {
			return reply.Failure
		}
	}
	return nil
}

// discardWorker gives the worker a moment to stop its work in good order, and ends it however that goes.
func (s *Supervisor) discardWorker(ctx context.Context) {
	if s.executor != nil {
		s.watch(ctx, Order{Step: Close, StallLimit: graceToGiveUp})
		s.endWorker()
	}
}

func (s *Supervisor) endWorker() {
	if s.executor != nil {
		s.executor.end()
		s.executor = nil
	}
}

// watch passes an order to the worker, and ends one that dies or stands still.
func (s *Supervisor) watch(ctx context.Context, order Order) Reply {
	if err := s.startWorker(); err != nil {
		return Reply{Failure: &Failure{Code: exit.Internal, Message: "starting a process for the GPU: " + err.Error()}}
	}
	limit := order.StallLimit
	if limit > 0 && order.Step == RunTrial {
		limit += graceToGiveUp
	}
	executor := s.executor
	phases := &phaseRecorder{Watcher: executor.watcher()}
	deadline := measure.NewStallDeadlineOf(ctx, phases, limit)
	defer deadline.Close()

	replies, deaths := make(chan Reply, 1), make(chan error, 1)
	go func() {
		if reply, err := executor.do(deadline.Context, order, deadline); err != nil {
			deaths <- err
		} else {
			replies <- reply
		}
	}()

	var reply Reply
	select {
	case reply = <-replies:
	case err := <-deaths:
		s.endWorker()
		reply.Failure = &Failure{Cause: Crashed, Code: exit.Internal, Message: err.Error()}
	case <-deadline.Context.Done():
		s.endWorker()
		reply.Failure = &Failure{Cause: Hung, Code: exit.Timeout, Message: fmt.Sprint("a call hung for ", limit)}
	}
	if phase := phases.last.Load(); phase != nil && reply.Failure != nil {
		reply.Failure.Phase = *phase
	}
	return reply
}

func (s *Supervisor) startWorker() error {
	if s.executor != nil {
		return nil
	}
	mpi := s.job.Snapshot().Software.MPI
	if s.plan.Devices.Backend == plan.Host {
		w := &worker{Local: measure.Local{Plan: s.plan}, mpi: mpi, peers: s.job.Transport(), hostData: s.job.Messages()}
		s.executor = inProcess{job: s.job, worker: w}
		return nil
	}
	child, err := startChild(s.job, Settings{Plan: s.plan, MPI: mpi, Rank: s.job.World.Rank()})
	if err == nil {
		s.executor = child
	}
	return err
}

// phaseRecorder is a watcher that keeps the last phase.
type phaseRecorder struct {
	measure.Watcher
	last atomic.Pointer[job.Phase]
}

func (p *phaseRecorder) Enter(phase job.Phase, detail fmt.Stringer) {
	p.last.Store(&phase)
	p.Watcher.Enter(phase, detail)
}

// inProcess is the executor of the host back end, whose data may need this process's MPI.
type inProcess struct {
	job    *job.Job
	worker *worker
}

func (p inProcess) watcher() measure.Watcher { return p.job }

func (p inProcess) do(ctx context.Context, order Order, watcher measure.Watcher) (Reply, error) {
	return p.worker.do(ctx, order, watcher), nil
}

// end can do nothing about a goroutine that hangs, which keeps its memory.
func (inProcess) end() {}
