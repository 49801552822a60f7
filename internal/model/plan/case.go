package plan

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// A chunk is the part of a buffer that goes to, or comes from, one rank.
// Its size is rounded down to a multiple of chunkAlignment bytes.
const chunkAlignment = 16

// Case is one operation, as every rank of a communicator runs it.
type Case struct {
	Series
	Count   int64 // the count that NCCL is given: elements per rank, where buffers are cut into chunks
	InPlace bool

	sendCount, recvCount int64 // the most that any rank's buffers hold
}

// At returns the out-of-place case of the series for a requested size in bytes.
func (s Series) At(bytes int64) Case {
	traits := collectiveTraits[s.Collective]
	width := int64(s.Type.Size())
	ranks := int64(s.Ranks)

	count := bytes / width
	if s.Collective == SignalBarrier {
		count = 0 // It moves no data.
	}
	if traits.sendsChunks || traits.receivesChunks {
		count = (count / ranks) &^ (chunkAlignment/width - 1)
	}

	c := Case{Series: s, Count: count, sendCount: count, recvCount: count}
	if traits.sendsChunks {
		c.sendCount *= ranks
	}
	if traits.receivesChunks {
		c.recvCount *= ranks
	}
	if s.Collective == AllToAllV {
		c.sizeForTraffic()
	}
	return c
}

// Bytes returns the size that results report, which is that of the larger of the two buffers.
func (c Case) Bytes() int64 { return max(c.sendCount, c.recvCount) * int64(c.Type.Size()) }

// Bandwidth gives the algorithm and bus bandwidths in GB/s for a time per operation.
func (c Case) Bandwidth(seconds float64) (alg, bus float64) {
	if seconds <= 0 {
		return 0, 0
	}
	moved := c.Bytes()
	if c.Collective == Hypercube {
		moved -= c.Count * int64(c.Type.Size()) // A rank's own chunk does not move.
	}
	alg = float64(moved) / 1e9 / seconds
	return alg, alg * c.Collective.BusFactor(c.Ranks)
}

// Throughput returns the bus bandwidth. A single rank has no bus, so there it returns the algorithm bandwidth.
func (c Case) Throughput(seconds float64) float64 {
	alg, bus := c.Bandwidth(seconds)
	if c.Ranks == 1 {
		return alg
	}
	return bus
}

// Races reports whether the case overwrites its own input, so that its result cannot be checked.
func (c Case) Races() bool { return c.InPlace && collectiveTraits[c.Collective].racesInPlace }

// Buffer names one of a rank's two allocations.
type Buffer uint8

// A rank's buffers. An in-place operation uses Recv alone.
const (
	Send Buffer = iota
	Recv
)

// Span is a run of elements in a buffer. Offset and Count are in elements of the case's type.
type Span struct {
	Buffer        Buffer
	Offset, Count int64
}

// Buffers returns where a rank's input and output lie. Both are moved along by shift elements.
func (c Case) Buffers(rank int, shift int64) (send, recv Span) {
	send = Span{Buffer: Send, Offset: shift, Count: c.sendCount}
	recv = Span{Buffer: Recv, Offset: shift, Count: c.recvCount}
	if !c.InPlace {
		return send, recv
	}

	// In place, the smaller of the two is this rank's chunk of the larger.
	send.Buffer = Recv
	traits := collectiveTraits[c.Collective]
	switch {
	case traits.receivesChunks && !traits.sendsChunks:
		send.Offset += int64(rank) * c.Count
	case traits.sendsChunks && !traits.receivesChunks:
		recv.Offset += int64(rank) * c.Count
	}
	return send, recv
}

// String describes the case for messages, as in "all_reduce float sum, 8 KiB in place".
func (c Case) String() string {
	placement := "out of place"
	if c.InPlace {
		placement = "in place"
	}
	return fmt.Sprintf("%s, %s %s", c.Series, human.Bytes(c.Bytes()), placement)
}
