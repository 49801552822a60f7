package nccl

/*
#include <pthread.h>
#include "shim.h"

// A shape is a list of parameters. Functions of one shape are called through the same function type.
enum { REDUCING, REDUCING_TO_ROOT, ROOTED, PLAIN, SENDING, RECEIVING, GROUPING };

static int transfer(Target t, int shape, uintptr_t from, uintptr_t to, size_t n, int type, int op, int peer,
                    uintptr_t queue) {
  void *send = (void *)from, *recv = (void *)to, *stream = (void *)queue;
  switch (shape) {
  case REDUCING: return CALL(ncclAllReduce, send, recv, n, type, op, COMM, stream);
  case REDUCING_TO_ROOT: return CALL(ncclReduce, send, recv, n, type, op, peer, COMM, stream);
  case ROOTED: return CALL(ncclBroadcast, send, recv, n, type, peer, COMM, stream);
  case PLAIN: return CALL(ncclAllGather, send, recv, n, type, COMM, stream);
  case SENDING: return CALL(ncclSend, send, n, type, peer, COMM, stream);
  default: return CALL(ncclRecv, recv, n, type, peer, COMM, stream);
  }
}

static Reply createPreMulSum(Target t, uint64_t scalar, int type, int residence) {
  ncclRedOp_t op = 0;
  void *at = residence == SCALAR_ON_HOST ? &scalar : (void *)scalar;
  int status = CALL(ncclRedOpCreatePreMulSum, &op, at, type, residence, COMM);
  return (Reply){status, op};
}

static int destroyOp(Target t, int op) { return CALL(ncclRedOpDestroy, op, COMM); }
static int groupStart(Target t) { return CALL(ncclGroupStart); }
static int groupEnd(Target t) { return CALL(ncclGroupEnd); }

// Step is a recorded call. Both ends of a group have the shape GROUPING, and differ only in their target.
typedef struct {
  Target target;
  int shape, type, op, peer;
  uintptr_t from, to, queue;
  size_t n;
} Step;

// ncclrun_replay_nccl makes a recorded call, with its buffers moved along by shift bytes.
int ncclrun_replay_nccl(const void *step, uintptr_t shift) {
  const Step *s = step;
  if (s->shape == GROUPING) return groupEnd(s->target);
  return transfer(s->target, s->shape, s->from + shift, s->to + shift, s->n, s->type, s->op, s->peer, s->queue);
}

static uintptr_t thread(void) { return (uintptr_t)pthread_self(); }
*/
import "C"

import "github.com/ncclrun/ncclrun/internal/sys/recorded"

// Operation is a function that moves data, with the shape of its parameters.
type Operation struct {
	*Function
	shape C.int
}

func operation(f *Function, shape C.int) *Operation { return &Operation{Function: f, shape: shape} }

// The operations.
var (
	AllReduce     = operation(core("ncclAllReduce"), C.REDUCING)
	ReduceScatter = operation(core("ncclReduceScatter"), C.REDUCING)
	Reduce        = operation(core("ncclReduce"), C.REDUCING_TO_ROOT)
	Broadcast     = operation(core("ncclBroadcast"), C.ROOTED)
	AllGather     = operation(core("ncclAllGather"), C.PLAIN)
	Send          = operation(core("ncclSend"), C.SENDING)
	Recv          = operation(core("ncclRecv"), C.RECEIVING)
	AllToAll      = operation(declare("ncclAlltoAll", "NCCL's own all-to-all", 22800), C.PLAIN)
	Gather        = operation(declare("ncclGather", "NCCL's own gather", 22800), C.ROOTED)
	Scatter       = operation(declare("ncclScatter", "NCCL's own scatter", 22800), C.ROOTED)
)

var (
	redOpCreatePreMulSum = core("ncclRedOpCreatePreMulSum")
	redOpDestroy         = core("ncclRedOpDestroy")
	groupStart           = core("ncclGroupStart")
	groupEnd             = core("ncclGroupEnd")
)

// Transfer holds an operation's arguments. Each operation reads those that it has.
type Transfer struct {
	Send, Recv, Stream uintptr
	Count              int
	Type, Op           int32
	Peer               int // or the root
}

// Enqueue queues an operation, or records it if this goroutine is recording its calls.
func (c *Comm) Enqueue(o *Operation, args *Transfer) error {
	if calls := recorded.Recording(); calls != nil {
		return c.record(calls, o.Function, c.context, c.handle(), C.Step{
			shape: o.shape,
			_type: C.int(args.Type),
			op:    C.int(args.Op),
			peer:  C.int(args.Peer),
			from:  C.uintptr_t(args.Send),
			to:    C.uintptr_t(args.Recv),
			queue: C.uintptr_t(args.Stream),
			n:     C.size_t(args.Count),
		})
	}

	return c.call(o.Function, func(t C.Target) C.int {
		return C.transfer(t, o.shape, C.uintptr_t(args.Send), C.uintptr_t(args.Recv), C.size_t(args.Count),
			C.int(args.Type), C.int(args.Op), C.int(args.Peer), C.uintptr_t(args.Stream))
	})
}

// CreatePreMulSum makes an operator from a scalar's bits or, if onDevice, from its address.
func (c *Comm) CreatePreMulSum(scalar uint64, dataType int32, onDevice bool) (op int32, err error) {
	residence := C.int(C.SCALAR_ON_HOST)
	if onDevice {
		residence = C.SCALAR_ON_DEVICE
	}
	err = c.call(redOpCreatePreMulSum, func(t C.Target) C.int {
		reply := C.createPreMulSum(t, C.uint64_t(scalar), C.int(dataType), residence)
		op = int32(reply.value)
		return reply.status
	})
	return op, err
}

// DestroyOp frees an operator. Operations that are already queued with it are not affected.
func (c *Comm) DestroyOp(op int32) error {
	return c.call(redOpDestroy, func(t C.Target) C.int { return C.destroyOp(t, C.int(op)) })
}

// GroupStart opens a group on this thread, to which the goroutine must be locked.
func (l *Library) GroupStart() error {
	if calls := recorded.Recording(); calls != nil {
		return l.record(calls, groupStart, 0, 0, C.Step{shape: C.GROUPING})
	}
	return l.call(groupStart, 0, func(t C.Target) C.int { return C.groupStart(t) })
}

// GroupEnd closes the group. The thread still has the context of the group's last call, so NCCL opens no other GPU.
func (l *Library) GroupEnd() error {
	if calls := recorded.Recording(); calls != nil {
		return l.record(calls, groupEnd, 0, 0, C.Step{shape: C.GROUPING})
	}
	return l.call(groupEnd, 0, func(t C.Target) C.int { return C.groupEnd(t) })
}

// Thread gives a number that no other thread now alive has.
func Thread() uintptr { return uintptr(C.thread()) }

// record adds a call of f to calls, in place of making it. comm is 0 for a call that takes no communicator.
func (l *Library) record(calls *recorded.Calls, f *Function, context uintptr, comm C.uintptr_t, step C.Step) error {
	target, err := l.target(f, context)
	target.comm = comm
	step.target = target
	recorded.Add(calls, C.ncclrun_replay_nccl, step, func(status int) error { return l.check(f, C.int(status)) })
	return err
}
