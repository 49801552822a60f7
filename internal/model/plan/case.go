package plan

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/element"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// chunkAlignment is what each rank's chunk is rounded down to, in bytes.
const chunkAlignment = 16

// Series is a collective with everything chosen but its size and placement.
type Series struct {
	Collective Collective
	Type       element.Type
	Op         element.Op // if the collective reduces
	Root       int        // if it is rooted
	Ranks      int
	Traffic    Traffic // for alltoallv
}

// Case is one operation, as every rank of a communicator runs it.
type Case struct {
	Series
	Count   int64 // the count that NCCL is given: elements per rank, where buffers are cut into chunks
	InPlace bool

	sendCount, recvCount int64 // the most that any rank's buffers hold
}

// At sizes the series for a request of so many bytes, out of place.
func (s Series) At(bytes int64) Case {
	t, width, ranks := collectiveTraits[s.Collective], int64(s.Type.Size()), int64(s.Ranks)
	c := Case{Series: s, Count: bytes / width}
	if s.Collective == SignalBarrier {
		c.Count = 0
	}
	if t.sendsChunks || t.receivesChunks {
		c.Count = (c.Count / ranks) &^ (chunkAlignment/width - 1)
	}
	c.sendCount, c.recvCount = c.Count, c.Count
	if t.sendsChunks {
		c.sendCount *= ranks
	}
	if t.receivesChunks {
		c.recvCount *= ranks
	}
	if s.Collective == AllToAllV {
		c.sizeUneven()
	}
	return c
}

// Bytes is the size that is reported: the larger of the two buffers.
func (c Case) Bytes() int64 { return max(c.sendCount, c.recvCount) * int64(c.Type.Size()) }

// Bandwidth gives the algorithm and bus bandwidths in GB/s for a time per operation.
func (c Case) Bandwidth(seconds float64) (alg, bus float64) {
	if seconds <= 0 {
		return 0, 0
	}
	moved := c.Bytes()
	if c.Collective == Hypercube {
		moved -= c.Count * int64(c.Type.Size())
	}
	alg = float64(moved) / 1e9 / seconds
	return alg, alg * c.Collective.BusFactor(c.Ranks)
}

// Throughput is the bus bandwidth or, for one rank, which has no bus, the algorithm bandwidth.
func (c Case) Throughput(seconds float64) float64 {
	alg, bus := c.Bandwidth(seconds)
	if c.Ranks == 1 {
		return alg
	}
	return bus
}

// Races reports whether the case overwrites its own input, so that no result is the right one.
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

// Buffers gives a rank's input and output, both moved along by shift elements.
func (c Case) Buffers(rank int, shift int64) (send, recv Span) {
	send, recv = Span{Send, shift, c.sendCount}, Span{Recv, shift, c.recvCount}
	if !c.InPlace {
		return send, recv
	}
	send.Buffer = Recv
	switch t := collectiveTraits[c.Collective]; {
	case t.receivesChunks && !t.sendsChunks:
		send.Offset += int64(rank) * c.Count
	case t.sendsChunks && !t.receivesChunks:
		recv.Offset += int64(rank) * c.Count
	}
	return send, recv
}

func (s Series) String() string {
	text := fmt.Sprintf("%s %s", s.Collective, s.Type)
	if s.Collective.Reduces() {
		text += " " + s.Op.String()
	}
	if s.Collective.Rooted() {
		text += fmt.Sprintf(" root %d", s.Root)
	}
	return text
}

func (c Case) String() string {
	placement := "out of place"
	if c.InPlace {
		placement = "in place"
	}
	return fmt.Sprintf("%s, %s %s", c.Series, human.Bytes(c.Bytes()), placement)
}
