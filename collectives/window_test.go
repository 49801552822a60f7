package collectives

import (
	"errors"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
)

const pageOfFloats = 1024

// window tries to make a window that lies a page into its allocation, and starts with the rank's row.
func (p *process) window(c *Comm) (*Window, gpu.Buffer[float32], error) {
	memory := must(Alloc[float32](p.dev, 3*pageOfFloats))(p).Slice(pageOfFloats, 3*pageOfFloats)
	p.ok(memory.Zero(p.stream))
	p.ok(memory.Slice(0, 3).CopyFrom(p.stream, p.row().View))
	p.ok(p.stream.Wait(p.ctx))

	w, err := c.RegisterWindow(p.ctx, memory)
	p.ok(p.world.Barrier(p.ctx))
	return w, memory, err
}

func TestMemory(t *testing.T) {
	onRanks(t, 2, separateHosts, func(p *process) {
		c := p.connect(Config{})
		p.run("registration", func(p *process) {
			b := must(Alloc[float32](p.dev, 2))(p)
			p.ok(b.Write(p.stream, []float32{1, 2}))
			r := must(c.Register(b))(p)
			p.ok(AllReduce(c, b, b, Sum, p.stream))
			p.expect(c, b, 2, 4)

			p.ok(r.Close())
			p.ok(r.Close())
			p.ok(b.Close())
			_, err := c.Register(b)
			p.refused(err, ErrClosed)
		})
		p.run("out of memory", func(p *process) {
			_, err := Alloc[float64](p.dev, 1<<40)
			p.refused(err, gpu.ErrOutOfMemory)
		})
		p.run("a null window is not available", func(p *process) {
			w, _, err := p.window(c)
			if err == nil { // Some releases give each host a window of its own.
				_, err = w.PeerPointer(1-p.rank, 0)
			}
			p.Log(err)
			p.refused(err, errors.ErrUnsupported)
			p.sumOfProcesses(c, 11)
		})
	})
}

func TestWindows(t *testing.T) {
	onRanks(t, 2, oneHost, func(p *process) {
		if p.version < sharesGPUs {
			t.Skipf("on one GPU, NCCL %s has no windows", p.version)
		}
		c := p.connect(Config{})
		p.run("offsets", func(p *process) { p.windowOffsets(c) })
		p.run("pointers", func(p *process) { p.pointers(c) })
		p.run("one-sided", func(p *process) { p.oneSided(c) })
		p.run("zero CTAs, non-blocking", func(p *process) {
			c := p.connect(Config{CTAPolicy: new(ZeroCTAs), NonBlocking: true})
			_, memory, err := p.window(c)
			p.ok(err)
			p.ok(AllGather(c, memory.Slice(0, 4), memory.Slice(8, 16), p.stream))
			p.expect(c, memory.Slice(8, 16), 1, 2, 3, 0, 11, 12, 13, 0)
			p.ok(p.world.Barrier(p.ctx))
		})
	})
}

func (p *process) windowOffsets(c *Comm) {
	w, memory, err := p.window(c)
	p.ok(err)
	p.ok(AllReduce(c, memory.Slice(1, 3), memory.Slice(101, 103), Sum, p.stream))
	p.expect(c, memory.Slice(100, 104), 0, 14, 16, 0)
	_, err = c.RegisterWindow(p.ctx, memory.Slice(1, 3))
	p.refused(err, ErrInvalid)

	p.ok(p.world.Barrier(p.ctx))
	p.ok(w.Close())
	p.ok(w.Close())
	_, err = w.Handle()
	p.refused(err, ErrClosed)
}

func (p *process) pointers(c *Comm) {
	w, _, err := p.window(c)
	p.ok(err)
	other := 1 - p.rank
	for _, pointer := range []func(rank, offset int) (uintptr, error){w.PeerPointer, w.LSAPointer} {
		address := must(pointer(other, 4))(p)
		theirs := must(gpu.Wrap(p.dev, address, 8, nil))(p)
		p.expect(c, gpu.Typed[float32](theirs), float32(10*other+2), float32(10*other+3))
		_, err = pointer(other, w.Bytes())
		p.refused(err, ErrInvalid)
	}
	_, err = w.MultimemPointer(0)
	p.refused(err, ErrNotAvailable)
	p.ok(p.world.Barrier(p.ctx))
}

func (p *process) oneSided(c *Comm) {
	w, memory, err := p.window(c)
	p.ok(err)
	other := Peer{Rank: 1 - p.rank}
	p.ok(PutSignal(c, memory.Slice(0, 2), other, w, 4*101, p.stream))
	p.ok(Signal(c, other, p.stream))
	p.ok(WaitSignal(c, []Signals{{From: other, Count: 2}}, p.stream))
	p.expect(c, memory.Slice(100, 104), 0, float32(10*other.Rank+1), float32(10*other.Rank+2), 0)

	if p.rank == 0 {
		p.ok(WaitSignal(c, []Signals{{From: other, Count: 1}}, p.stream))
		if err := c.Wait(p.briefly(), p.stream); err == nil {
			p.Error("a wait ended before its signal was sent")
		}
	}
	p.ok(p.world.Barrier(p.ctx))
	if p.rank == 1 {
		p.ok(Signal(c, other, p.stream))
	}
	p.ok(c.Wait(p.ctx, p.stream))

	p.refused(PutSignal(c, memory.Slice(0, 2), other, w, w.Bytes()-4, p.stream), ErrInvalid)
	p.refused(Signal(c, Peer{Rank: 2}, p.stream), ErrInvalid)
	p.refused(WaitSignal(c, []Signals{{From: other, Count: 0}}, p.stream), ErrInvalid)
	p.ok(p.world.Barrier(p.ctx))
	p.ok(w.Close())
	p.refused(PutSignal(c, memory.Slice(0, 2), other, w, 0, p.stream), ErrClosed)
}
