package result

// Explanation is what "ncclrun explain" learnt of someone else's job.
type Explanation struct {
	// Ranks is the size of the job, as far as the inputs show it, and Recorded is how many of them left a record.
	Ranks    int `json:"ranks"`
	Recorded int `json:"recorded_ranks"`
	// Files counts the inputs that were used, by their kind: flight_recorder, recorder or log.
	Files map[string]int `json:"files"`
	// Causes has one entry for each finding, in the same order.
	Causes  []Cause   `json:"causes"`
	Traffic []Traffic `json:"traffic"`
}

// Cause is one thing that went wrong in a job, apart from all that followed from it.
type Cause struct {
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	// Summary says in one sentence, with no full stop, what happened and who started it.
	Summary string `json:"summary"`
	// Ranks are those that started it, sorted. RanOn are their hosts, which are not blamed for that alone.
	Ranks []int    `json:"ranks"`
	RanOn []string `json:"ran_on"`
	// Inferred says that those ranks left no record, and are named because the others' waits end at them.
	Inferred bool `json:"inferred"`
	// Suspects are the ranks among which the evidence cannot choose, when Ranks is empty for that reason.
	Suspects []int `json:"suspects,omitempty"`
	// Parts is the hardware that there is evidence against. Only its hosts are blamed.
	Parts []Part `json:"parts,omitempty"`
	// Evidence is a few whole sentences, or lines quoted from a log.
	Evidence []string `json:"evidence"`
	// Frames are those of the culprit's last operation, innermost first.
	Frames []Frame `json:"frames,omitempty"`
	// Waiting are the ranks that only suffered from it, sorted.
	Waiting []int `json:"waiting_ranks"`
	// StepSeconds is the length of the job's step, and LostSeconds is how much of each a straggler costs.
	StepSeconds float64 `json:"step_seconds,omitempty"`
	LostSeconds float64 `json:"lost_seconds,omitempty"`

	Fix    string `json:"fix"`
	Action Action `json:"action,omitempty"`
}

// Frame is one call in a program's stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// Traffic sums up the operations of one communicator that have the same name and size.
type Traffic struct {
	Communicator string `json:"communicator"`
	Ranks        int    `json:"ranks"`
	Collective   string `json:"collective"`
	Bytes        int64  `json:"bytes"`
	// Count takes an operation once, however many ranks recorded it.
	Count int `json:"count"`
	// Microseconds is the median time of the rank that came last, and so did not wait. It and BusBandwidth, in GB/s,
	// are 0 if the records have no GPU times.
	Microseconds float64 `json:"time_us"`
	BusBandwidth float64 `json:"busbw_gbs"`
	// IsUpperBound says that the time may miss the transfer's end, so that the bandwidth is only an upper bound.
	IsUpperBound bool `json:"busbw_is_upper_bound"`
}

// Finding gives the cause as other commands report a fault.
func (c Cause) Finding() Finding {
	finding := Finding{
		Severity: c.Severity,
		Kind:     c.Kind,
		Message:  c.Summary,
		Fix:      c.Fix,
		Action:   c.Action,
		Ranks:    c.Ranks,
		Parts:    c.Parts,
	}
	for _, part := range c.Parts {
		if !part.IsShared() {
			finding.Hosts = append(finding.Hosts, part.Hosts...)
		}
	}
	return finding
}
