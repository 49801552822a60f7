package plan

// Collective is an operation that can be benchmarked.
type Collective uint8

// The collectives.
const (
	AllReduce Collective = iota
	AllGather
	ReduceScatter
	Broadcast
	Reduce
	AllToAll
	AllToAllV
	Gather
	Scatter
	SendRecv
	Hypercube
	PutPingPong
	PutAllToAll
	SignalBarrier
)

// traits describes how a collective uses its arguments and buffers.
type traits struct {
	name           string
	sendsChunks    bool // the input holds Count elements for every rank
	receivesChunks bool // the output holds Count elements from every rank
	reduces        bool
	rooted         bool
	racesInPlace   bool // in place, it overwrites input that it has not yet sent
	oneSided       bool
}

var collectiveTraits = [...]traits{
	AllReduce:     {name: "all_reduce", reduces: true},
	AllGather:     {name: "all_gather", receivesChunks: true},
	ReduceScatter: {name: "reduce_scatter", sendsChunks: true, reduces: true},
	Broadcast:     {name: "broadcast", rooted: true},
	Reduce:        {name: "reduce", reduces: true, rooted: true},
	AllToAll:      {name: "alltoall", sendsChunks: true, receivesChunks: true, racesInPlace: true},
	AllToAllV:     {name: "alltoallv", sendsChunks: true, receivesChunks: true, racesInPlace: true},
	Gather:        {name: "gather", receivesChunks: true, rooted: true},
	Scatter:       {name: "scatter", sendsChunks: true, rooted: true},
	SendRecv:      {name: "sendrecv", racesInPlace: true},
	Hypercube:     {name: "hypercube", receivesChunks: true},
	PutPingPong:   {name: "put_pingpong", oneSided: true},
	PutAllToAll:   {name: "put_alltoall", sendsChunks: true, receivesChunks: true, oneSided: true},
	SignalBarrier: {name: "signal_barrier", oneSided: true},
}

// Standard lists the eleven collectives that "all" runs, which are those of nccl-tests.
func Standard() []Collective { return Collectives()[:Hypercube+1] }

// Collectives lists everything that can be benchmarked.
func Collectives() []Collective {
	all := make([]Collective, len(collectiveTraits))
	for i := range all {
		all[i] = Collective(i)
	}
	return all
}

// String returns the name that results use, such as "all_reduce".
func (c Collective) String() string { return collectiveTraits[c].name }

// Reduces reports whether c takes an operator.
func (c Collective) Reduces() bool { return collectiveTraits[c].reduces }

// Rooted reports whether c takes a root.
func (c Collective) Rooted() bool { return collectiveTraits[c].rooted }

// OneSided reports whether c is made of puts and signals, which need symmetric windows and have no in-place form.
func (c Collective) OneSided() bool { return collectiveTraits[c].oneSided }

// Placements lists the values of Case.InPlace that c is run with.
func (c Collective) Placements() []bool {
	if c.OneSided() {
		return []bool{false}
	}
	return []bool{false, true}
}

// Unfit says why c cannot run on this many ranks, or is empty if it can.
func (c Collective) Unfit(ranks int) string {
	if c == Hypercube && ranks&(ranks-1) != 0 {
		return "needs a number of ranks that is a power of two"
	}
	if c == PutPingPong && ranks%2 != 0 {
		return "needs an even number of ranks"
	}
	return ""
}

// BusFactor returns the ratio of bus bandwidth, which each rank's link must have carried, to algorithm bandwidth.
func (c Collective) BusFactor(ranks int) float64 {
	othersShare := float64(ranks-1) / float64(ranks)
	chunked := collectiveTraits[c].sendsChunks || collectiveTraits[c].receivesChunks
	switch {
	case c == AllReduce:
		return 2 * othersShare
	case c == PutPingPong: // Its time is that of a round trip.
		return 2
	case chunked && c != Hypercube:
		return othersShare
	}
	return 1
}
