package cuda

/*
#cgo noescape call_cuEventElapsedTime
#cgo nocallback call_cuEventElapsedTime
#include "table.h"
*/
import "C"

import "cmp"

// Stream is a CUstream. The null stream is 0.
type Stream uintptr

// Event is a CUevent.
type Event uintptr

// Graph is a CUgraphExec: a graph that is ready to launch.
type Graph uintptr

// NewStream makes a stream that does not wait for the null stream.
func NewStream() (Stream, error) {
	var s C.CUstream
	err := begin(C.id_cuStreamCreate).end(C.call_cuStreamCreate(&s, C.CU_STREAM_NON_BLOCKING))
	return Stream(s), err
}

// PerThreadStream is the handle that stands for a different stream on each thread.
const PerThreadStream Stream = C.PER_THREAD_STREAM

// StreamPriorities returns the range of priorities in the current context. A lower number is a greater priority.
func StreamPriorities() (least, greatest int, err error) {
	if err := require(C.id_cuCtxGetStreamPriorityRange); err != nil {
		return 0, 0, err
	}
	var cLeast, cGreatest C.int
	err = begin(C.id_cuCtxGetStreamPriorityRange).end(C.call_cuCtxGetStreamPriorityRange(&cLeast, &cGreatest))
	return int(cLeast), int(cGreatest), err
}

// NewStreamWithPriority is NewStream with a priority, which the driver clamps to its range.
func NewStreamWithPriority(priority int) (Stream, error) {
	if err := require(C.id_cuStreamCreateWithPriority); err != nil {
		return 0, err
	}
	var s C.CUstream
	call := begin(C.id_cuStreamCreateWithPriority)
	err := call.end(C.call_cuStreamCreateWithPriority(&s, C.CU_STREAM_NON_BLOCKING, C.int(priority)))
	return Stream(s), err
}

// Priority returns the priority that the stream was made with.
func (s Stream) Priority() (int, error) {
	if err := require(C.id_cuStreamGetPriority); err != nil {
		return 0, err
	}
	var priority C.int
	err := begin(C.id_cuStreamGetPriority).end(C.call_cuStreamGetPriority(C.CUstream(s), &priority))
	return int(priority), err
}

// Context returns the context that the stream was made in. It fails with NotSupported if the driver cannot tell,
// as for a stream of a green context.
func (s Stream) Context() (Context, error) {
	if err := require(C.id_cuStreamGetCtx); err != nil {
		return 0, err
	}
	var ctx C.CUcontext
	err := begin(C.id_cuStreamGetCtx).end(C.call_cuStreamGetCtx(C.CUstream(s), &ctx))
	return Context(ctx), err
}

// Destroy frees the stream once its queued work has run.
func (s Stream) Destroy() error {
	return begin(C.id_cuStreamDestroy_v2).end(C.call_cuStreamDestroy_v2(C.CUstream(s)))
}

// Query reports whether all work on the stream has finished.
func (s Stream) Query() (done bool, err error) {
	return begin(C.id_cuStreamQuery).endQuery(C.call_cuStreamQuery(C.CUstream(s)))
}

// Synchronize blocks until all work on the stream has finished.
func (s Stream) Synchronize() error {
	return begin(C.id_cuStreamSynchronize).end(C.call_cuStreamSynchronize(C.CUstream(s)))
}

// WaitEvent holds the stream's later work back until e has happened.
func (s Stream) WaitEvent(e Event) error {
	return begin(C.id_cuStreamWaitEvent).end(C.call_cuStreamWaitEvent(C.CUstream(s), C.CUevent(e), 0))
}

// BeginCapture starts to record the stream's work instead of running it. It uses the relaxed mode, the only one that
// neither ties the capture to a thread nor forbids other calls.
func (s Stream) BeginCapture() error {
	const mode = C.CU_STREAM_CAPTURE_MODE_RELAXED
	return begin(C.id_cuStreamBeginCapture_v2).end(C.call_cuStreamBeginCapture_v2(C.CUstream(s), mode))
}

// EndCapture returns what was captured, ready to launch, or drops it if keep is false.
func (s Stream) EndCapture(keep bool) (Graph, error) {
	var captured C.CUgraph
	if err := begin(C.id_cuStreamEndCapture).end(C.call_cuStreamEndCapture(C.CUstream(s), &captured)); err != nil {
		return 0, err
	}

	var ready C.CUgraphExec
	var err error
	if keep {
		err = begin(C.id_cuGraphInstantiateWithFlags).end(C.call_cuGraphInstantiateWithFlags(&ready, captured, 0))
	}
	destroyErr := begin(C.id_cuGraphDestroy).end(C.call_cuGraphDestroy(captured))
	return Graph(ready), cmp.Or(err, destroyErr)
}

// Launch queues the graph's work on s.
func (g Graph) Launch(s Stream) error {
	return begin(C.id_cuGraphLaunch).end(C.call_cuGraphLaunch(C.CUgraphExec(g), C.CUstream(s)))
}

// Destroy frees the graph once its queued launches have run.
func (g Graph) Destroy() error {
	return begin(C.id_cuGraphExecDestroy).end(C.call_cuGraphExecDestroy(C.CUgraphExec(g)))
}

// NewEvent makes an event that records the time.
func NewEvent() (Event, error) {
	var e C.CUevent
	err := begin(C.id_cuEventCreate).end(C.call_cuEventCreate(&e, 0))
	return Event(e), err
}

// Destroy frees the event.
func (e Event) Destroy() error {
	return begin(C.id_cuEventDestroy_v2).end(C.call_cuEventDestroy_v2(C.CUevent(e)))
}

// Record puts the event behind the work now queued on s.
func (e Event) Record(s Stream) error {
	return begin(C.id_cuEventRecord).end(C.call_cuEventRecord(C.CUevent(e), C.CUstream(s)))
}

// Query reports whether the event has happened.
func (e Event) Query() (done bool, err error) {
	return begin(C.id_cuEventQuery).endQuery(C.call_cuEventQuery(C.CUevent(e)))
}

// MillisecondsSince returns the time from start to e. Both must have happened.
func (e Event) MillisecondsSince(start Event) (float64, error) {
	var ms C.float
	err := begin(C.id_cuEventElapsedTime).end(C.call_cuEventElapsedTime(&ms, C.CUevent(start), C.CUevent(e)))
	return float64(ms), err
}
