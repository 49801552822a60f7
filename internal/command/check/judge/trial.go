package judge

// Probe is the work that a trial times.
type Probe int

// The probes.
const (
	// AllReduce is a verified all-reduce by NCCL's own choice of algorithm. It also measures latency.
	AllReduce Probe = iota
	// RingAllReduce is AllReduce by the ring, since the tree can make two hosts look faster than their link is.
	RingAllReduce
	// AllToAll is a verified all-to-all.
	AllToAll
	// MemoryCopy is a copy within one GPU. Its figure counts the bytes read and those written.
	MemoryCopy
	// HostCopy is the slower direction between one GPU and host memory.
	HostCopy
	// BesideProducts is all-reduces, each verified, for as long as matrix products keep the GPUs under full load.
	BesideProducts
)

// Trial is one measurement by a set of ranks, in ascending order.
type Trial struct {
	Stage string
	Probe Probe
	Ranks []int
	Bytes int64

	// OffNVLink keeps hosts of one NVLink domain from talking over NVLink.
	OffNVLink bool
	// NICs is nil, or names for each rank the one RDMA NIC that it may use.
	NICs []string

	// Turn orders the timing of a round's trials. Those of one turn are timed at once.
	Turn int
	// Loaded asks that the trials of the turn overlap throughout, so that they fill the links that they share.
	Loaded bool
	// Fresh asks for a new communicator, and so for new verification, even if the ranks hold one that fits.
	Fresh bool
}

// Outcome is what a trial gave. It belongs to the whole trial, because judging each rank by its own time would blame
// the ranks that waited for a slow one.
type Outcome struct {
	// Bandwidth is the best of the Samples, or for a loaded trial their median. It is in GB/s, and 0 after a failure.
	Bandwidth float64
	// Samples has the bandwidth of each timed loop, or run of loops.
	Samples   []float32 `json:",omitempty"`
	LatencyUS float64   `json:",omitempty"`
	// Failure describes an error, a hang or wrong data. WrongRanks lists the ranks that had the wrong data.
	Failure    string `json:",omitempty"`
	WrongRanks []int  `json:",omitempty"`
	// Routes has an entry for each rank of a trial of two. It is nil if NCCL did not tell.
	Routes []Route `json:",omitempty"`
}

// Route is how NCCL says that a rank reached its partner.
type Route struct {
	// Network is NCCL's name for it, such as IB or Socket. It is empty if the data took NVLink, PCIe or shared memory.
	Network string
	// NICs has the names that result.NIC gives them. It is empty if the network does not tell.
	NICs []string
}

// Measure runs a round of trials, no two of which share a rank, and gives their outcomes in order. An error ends the
// check.
//
// It makes the round's communicators at once, which is one set-up, and then times the trials turn by turn. Ranks keep
// their communicator until one of them is in another trial that needs one, so timing them again takes no set-up.
type Measure func(round []Trial) ([]Outcome, error)
