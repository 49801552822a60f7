package collectives

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

func TestOperations(t *testing.T) {
	onRanks(t, 3, oneHost, func(p *process) { p.operations(p.connect(Config{})) })
}

func TestOperationsNonBlocking(t *testing.T) {
	onRanks(t, 3, oneHost, func(p *process) { p.operations(p.connect(Config{NonBlocking: true})) })
}

func (p *process) operations(c *Comm) {
	p.run("reductions", func(p *process) { p.reductions(c) })
	p.run("copies", func(p *process) { p.copies(c) })
	p.run("all-to-all with counts", func(p *process) { p.allToAllV(c) })
	p.run("before 2.28", func(p *process) { p.bySendsAndReceives(c) })
	p.run("groups", func(p *process) { p.groups(c) })
	p.run("goroutines", func(p *process) { p.goroutines(c) })
	p.run("refusals", func(p *process) { p.refusals(c) })
}

// row is 1, 2, 3 on rank 0; 11, 12, 13 on rank 1; and 21, 22, 23 on rank 2.
func (p *process) row() gpu.Buffer[float32] {
	tens := float32(10 * p.rank)
	return p.buffer(tens+1, tens+2, tens+3)
}

func (p *process) reductions(c *Comm) {
	send, recv := p.row(), p.blank(3)
	r := float32(p.rank)
	for _, test := range []struct {
		op   Op
		want []float32
	}{
		{Sum, []float32{33, 36, 39}},
		{Prod, []float32{231, 528, 897}},
		{Max, []float32{21, 22, 23}},
		{Min, []float32{1, 2, 3}},
		{PreMulSum(r), []float32{53, 56, 59}},
		{PreMulSumAt(p.buffer(2 - r)), []float32{13, 16, 19}},
	} {
		p.ok(AllReduce(c, send, recv, test.op, p.stream))
		p.expect(c, recv, test.want...)
	}

	one := p.buffer([]float32{3, 0, 0}[p.rank])
	p.ok(AllReduce(c, one, one, Avg, p.stream))
	p.expect(c, one, 1)

	var none gpu.Buffer[float32]
	if p.rank == 1 {
		p.ok(Reduce(c, send, recv, Sum, 1, p.stream))
		p.expect(c, recv, 33, 36, 39)
	} else {
		p.ok(Reduce(c, send, none, Sum, 1, p.stream))
	}

	mine := send.Slice(p.rank, p.rank+1)
	p.ok(ReduceScatter(c, send, mine, Sum, p.stream))
	p.expect(c, mine, 33+3*r)
}

func (p *process) copies(c *Comm) {
	send, recv := p.row(), p.blank(3)
	r := float32(p.rank)
	p.ok(Broadcast(c, send, recv, 2, p.stream))
	p.expect(c, recv, 21, 22, 23)
	p.ok(AllGather(c, send.Slice(0, 1), recv, p.stream))
	p.expect(c, recv, 1, 11, 21)
	p.ok(AllToAll(c, send.View, recv.View, p.stream))
	p.expect(c, recv, 1+r, 11+r, 21+r)
	p.ok(Scatter(c, send, recv.Slice(0, 1), 1, p.stream))
	p.expect(c, recv, 11+r, 11+r, 21+r)
	p.ok(Gather(c, send.Slice(2, 3), recv, 2, p.stream))
	p.expect(c, recv, [][]float32{{11, 11, 21}, {12, 12, 22}, {3, 13, 23}}[p.rank]...)
}

// bySendsAndReceives takes the path of releases that have no all-to-all, scatter or gather of their own.
func (p *process) bySendsAndReceives(c *Comm) {
	send, recv := p.row(), p.blank(3)
	r := float32(p.rank)
	exchange := func(send, recv gpu.Buffer[float32], sendPieces, recvPieces, root int) {
		request := &request{
			send:       spanOf(send),
			recv:       spanOf(recv),
			sendPieces: sendPieces,
			recvPieces: recvPieces,
			op:         Sum,
			peer:       root,
		}
		var transfer nccl.Transfer
		p.ok(c.checkRequest(request, p.stream, &transfer))
		p.ok(c.enqueueAsSends(request, transfer))
	}

	exchange(send, recv, 3, 3, 0)
	p.expect(c, recv, 1+r, 11+r, 21+r)
	exchange(send, recv.Slice(0, 1), c.onlyAtRoot(1, 3), 1, 1)
	p.expect(c, recv, 11+r, 11+r, 21+r)
	exchange(send.Slice(2, 3), recv, 1, c.onlyAtRoot(2, 3), 2)
	p.expect(c, recv, [][]float32{{11, 11, 21}, {12, 12, 22}, {3, 13, 23}}[p.rank]...)
}

func (p *process) groups(c *Comm) {
	twin := p.closeAtEnd(must(c.Split(p.ctx, 0, 0, nil))(p))
	send := p.row()
	sum, first, passed := p.blank(3), p.blank(3), p.blank(3)
	before := (p.rank + 2) % 3
	p.ok(Group(p.ctx, func() error {
		return errors.Join(
			AllReduce(c, send, sum, Sum, p.stream),
			Broadcast(twin, send, first, 0, p.stream),
			Group(p.ctx, func() error {
				return errors.Join(Send(c, send, (p.rank+1)%3, p.stream), Recv(c, passed, before, p.stream))
			}))
	}))
	p.expect(c, sum, 33, 36, 39)
	p.expect(twin, first, 1, 2, 3)
	p.expect(c, passed, float32(10*before+1), float32(10*before+2), float32(10*before+3))

	func() {
		defer func() { _ = recover() }()
		_ = Group(p.ctx, func() error {
			p.ok(AllReduce(c, send, sum, Max, p.stream))
			panic("the group must still end")
		})
	}()
	p.expect(c, sum, 21, 22, 23)

	allocations := testing.AllocsPerRun(5, func() {
		p.ok(AllReduce(c, send, sum, Sum, p.stream))
		p.ok(Group(p.ctx, func() error { return AllReduce(c, send.View, sum.View, Sum, p.stream) }))
		p.ok(c.Wait(p.ctx, p.stream))
	})
	if allocations != 0 {
		p.Errorf("queueing and waiting made %v allocations, want none", allocations)
	}
}

// goroutines makes calls that are all alike, so that any order of them is the same order on every rank.
func (p *process) goroutines(c *Comm) {
	b := p.buffer(1)
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			triple := func() error { return AllReduce(c, b, b, Sum, p.stream) }
			if err := errors.Join(triple(), Group(p.ctx, triple), c.Wait(p.ctx, p.stream)); err != nil {
				p.Error(err)
			}
		})
	}
	running.Wait()
	p.expect(c, b, 6561) // The value was tripled eight times.
}

// offDevice is memory that the communicator's GPU does not hold.
type offDevice struct {
	gpu.View
	dev *gpu.Device
}

func (o offDevice) Device() *gpu.Device { return o.dev }

func (p *process) refusals(c *Comm) {
	three, two := p.row(), p.blank(2)
	s := p.stream
	other := offDevice{View: three.View}
	if must(gpu.Count())(p) > 1 {
		other.dev = must(gpu.Open(1))(p)
	}

	for name, err := range map[string]error{
		"lengths":          AllReduce(c, three, two, Sum, s),
		"pieces":           AllGather(c, two, three, s),
		"uneven pieces":    AllToAll(c, two, two, s),
		"types":            AllReduce(c, three.View, three.As(gpu.Int32), Sum, s),
		"device":           AllReduce(c, other, other, Sum, s),
		"root":             Broadcast(c, three, three, 3, s),
		"peer":             Send(c, three, -1, s),
		"no operator":      AllReduce(c, three, three, nil, s),
		"unknown operator": AllReduce(c, three, three, Avg+1, s),
		"scalar's type":    AllReduce(c, three, three, PreMulSum(2.0), s),
		"scalar's length":  AllReduce(c, three, three, PreMulSumAt(two), s),
		"no stream":        AllReduce(c, three, three, Sum, nil),
		"wait in a group":  Group(p.ctx, func() error { return c.Wait(context.Background(), s) }),
		"close in a group": Group(p.ctx, c.Close),
	} {
		p.Run(name, func(t *testing.T) { (&process{T: t}).refused(err, ErrInvalid) })
	}

	closed := must(p.dev.NewStream())(p)
	p.ok(two.Close())
	p.ok(closed.Close())
	p.refused(AllReduce(c, two, two, Sum, s), ErrClosed)
	p.refused(AllReduce(c, three, three, Sum, closed), ErrClosed)
	p.sumOfProcesses(c, 111)
}

func TestOneProcessWithSeveralRanks(t *testing.T) {
	onRanks(t, 1, oneHost, func(p *process) {
		devs := []*gpu.Device{p.dev, p.dev, p.dev}
		if p.version < sharesGPUs {
			devs = devs[:1]
		}
		for _, config := range []Config{{}, {NonBlocking: true}} {
			comms := must(config.InitAll(p.ctx, devs))(p)
			var streams []*gpu.Stream
			var buffers []gpu.Buffer[float32]
			for range comms {
				streams = append(streams, must(p.dev.NewStream())(p))
				buffers = append(buffers, p.buffer(5))
			}

			p.ok(Group(p.ctx, func() (err error) {
				for i, c := range comms {
					err = errors.Join(err, AllReduce(c, buffers[i], buffers[i], Sum, streams[i]))
				}
				return err
			}))
			p.ok(WaitAll(p.ctx, comms, streams))

			for i, c := range comms {
				if c.Rank() != i {
					t.Errorf("device %d is rank %d, want the same number", i, c.Rank())
				}
				if c.Size() != len(devs) {
					t.Errorf("device %d sees %d ranks, want %d", i, c.Size(), len(devs))
				}
				p.expect(c, buffers[i], float32(5*len(devs)))
				p.ok(c.Close())
			}
		}
	})
}
