package result

import "github.com/ncclrun/ncclrun/internal/model/plan"

// NoOp and NoRoot are a row's Op and Root when its collective takes no operator or no root.
const (
	NoOp   = "none"
	NoRoot = -1
)

// Row is the measurement of one case in one group. Times are per operation.
type Row struct {
	Collective string `json:"collective"`
	Bytes      int64  `json:"bytes"`
	Count      int64  `json:"count"`
	Type       string `json:"type"`
	Op         string `json:"op"`
	Root       int    `json:"root"`
	Group      int    `json:"group"`
	Cycle      int    `json:"cycle"`
	InPlace    bool   `json:"in_place"`

	TimeUS    float64   `json:"time_us"`
	FastestUS float64   `json:"fastest_rank_us"`
	SlowestUS float64   `json:"slowest_rank_us"`
	SamplesUS []float64 `json:"samples_us,omitempty"` // of each iteration, on its slowest rank
	AlgBW     float64   `json:"algbw"`                // GB/s
	BusBW     float64   `json:"busbw"`
	Wrong     *int64    `json:"wrong"` // elements, over all ranks; nil if unchecked
	Choice

	// These are 0 unless -n was auto. IntervalUS is the half-width of the 95% confidence interval of TimeUS.
	Iterations int     `json:"iterations,omitzero"`
	IntervalUS float64 `json:"interval_us,omitzero"`
}

// DidWork is false for a size that was too small to share among the ranks, and so was rounded down to 0.
func (r Row) DidWork() bool { return r.Bytes > 0 || r.Collective == plan.SignalBarrier.String() }

// IsWrong reports whether the row was checked, and failed.
func (r Row) IsWrong() bool { return r.Wrong != nil && *r.Wrong != 0 }

// Choice is how NCCL ran an operation. It is empty unless NCCL reported it.
type Choice struct {
	Algorithm string `json:"algorithm,omitempty"`
	Protocol  string `json:"protocol,omitempty"`
	Channels  int    `json:"channels,omitempty"`
}

// NewRow makes the row of a case that took timeUS microseconds for each operation.
func NewRow(c plan.Case, timeUS float64) Row {
	row := Row{
		Collective: c.Collective.String(),
		Bytes:      c.Bytes(),
		Count:      c.Count,
		Type:       c.Type.String(),
		Op:         NoOp,
		Root:       NoRoot,
		InPlace:    c.InPlace,
		TimeUS:     timeUS,
	}
	if c.Collective.Reduces() {
		row.Op = c.Op.String()
	}
	if c.Collective.Rooted() {
		row.Root = c.Root
	}
	row.AlgBW, row.BusBW = c.Bandwidth(timeUS / 1e6)
	return row
}

// Measurement is all that timing and checking one case gave, for writers that print as the run goes.
type Measurement struct {
	Case plan.Case // as this process's group ran it
	// Overall has the times and wrong elements of all groups together, and the counts of the first group.
	Overall Row
	Groups  []Row
	// EnqueueUS is the time per operation that this process's first thread took before its last wait.
	// It is not divided by the number of graph launches.
	EnqueueUS float64
	// SlowestEnqueueUS is the longest such time of any of the process's threads.
	SlowestEnqueueUS float64
	// ProcessSamplesUS has each process's samples. Only process 0 holds them.
	ProcessSamplesUS [][]float64
	// FailedThreads counts the threads, in all processes, that saw wrong data.
	FailedThreads int
	// WrongData names the ranks that saw wrong data.
	WrongData *Finding
}
